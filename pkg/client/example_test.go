package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/threadkeep/threadkeep/pkg/client"
)

// Store a conversation, then find it by meaning. "threadkeep dev" writes the
// two settings that FromEnv reads to the file "env" in its folder.
func Example() {
	ctx := context.Background()
	tk, err := client.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	chat, err := tk.CreateChat(ctx, client.NewChat{AgentID: "support", UserID: "u-17"})
	if err != nil {
		log.Fatal(err)
	}
	_, err = tk.Append(ctx, chat.ID,
		client.UserMessage("We'll take the annual subscription."),
		client.AssistantMessage("Done. It renews every March."),
	)
	if err != nil {
		log.Fatal(err)
	}

	found, err := tk.Search(ctx, client.SearchRequest{
		AgentID: "support", UserID: "u-17", Query: "which plan did we agree on?", WaitMs: 5000,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, hit := range found.Hits {
		fmt.Println(hit.CreatedAt.Format(time.DateOnly), hit.Text)
	}
	// Output: 2026-03-01 We'll take the annual subscription.
}

func ExampleClient_StreamTurn() {
	tk, err := client.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	turn := client.TurnRequest{AgentID: "support", UserID: "u-17", Message: client.Text("When do we renew?")}
	for event, err := range tk.StreamTurn(context.Background(), turn) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(event.Token)
	}
	// Output: Every March.
}

func ExampleClient_Chats() {
	tk, err := client.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	for chat, err := range tk.Chats(context.Background(), client.ChatQuery{AgentID: "support"}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(chat.UserID, chat.MessageCount)
	}
	// Output:
	// u-17 2
	// u-18 6
}

func ExampleError() {
	var err error = &client.Error{Status: 404, Code: "CHAT_NOT_FOUND", Detail: "No such chat."}

	fmt.Println(errors.Is(err, client.ErrNotFound), client.ErrorCode(err))
	// Output: true CHAT_NOT_FOUND
}
