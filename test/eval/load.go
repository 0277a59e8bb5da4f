package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/pkg/client"
)

const (
	agent = "eval"
	// appendSize keeps a request under the body limit even if every message is huge.
	appendSize = 12
	// patience is how long indexing may make no progress.
	patience = 5 * time.Minute
)

// load stores a corpus, unless an earlier run has. Appends are idempotent, so
// an interrupted load is simply repeated.
func load(ctx context.Context, api *client.Client, c corpus) error {
	status, err := api.MemoryStatus(ctx, client.Owner{AgentID: agent, UserID: c.user})
	if err == nil && status.Messages == int64(len(c.messages)) {
		return nil
	}
	var order []string
	chats := map[string][]client.NewMessage{}
	for _, m := range c.messages {
		if chats[m.Chat] == nil {
			order = append(order, m.Chat)
		}
		chats[m.Chat] = append(chats[m.Chat], client.NewMessage{
			Role: client.Role(m.Role), Name: m.Name, Content: client.Text(m.Content), ExternalID: m.ID, CreatedAt: time.UnixMilli(m.Timestamp).UTC(),
		})
	}
	for _, name := range order {
		chat, err := api.CreateChat(ctx, client.NewChat{AgentID: agent, UserID: c.user, ExternalID: name, CreatedAt: chats[name][0].CreatedAt})
		if err != nil {
			return fmt.Errorf("create the chat %s: %w", name, err)
		}
		for batch := range slices.Chunk(chats[name], appendSize) {
			if _, err := api.Append(ctx, chat.ID, batch...); err != nil {
				return fmt.Errorf("append to the chat %s: %w", name, err)
			}
		}
	}
	return nil
}

// awaitIndex returns the model's name once the corpus is searchable, and no
// rebuild for another model is under way.
func awaitIndex(ctx context.Context, api *client.Client, c corpus, progress io.Writer) (string, error) {
	var indexed int64
	moved, reported := time.Now(), time.Now()
	for {
		status, err := api.MemoryStatus(ctx, client.Owner{AgentID: agent, UserID: c.user})
		if err != nil {
			return "", err
		}
		if status.Active && status.Pending == 0 && status.Rebuild == nil {
			return status.Model, nil
		}
		all, err := api.MemoryStatus(ctx, client.Owner{AgentID: agent})
		if err != nil {
			return "", err
		}
		filling := all.IndexProgress
		if all.Rebuild != nil {
			filling = *all.Rebuild
		}
		if filling.Messages != indexed {
			indexed, moved = filling.Messages, time.Now()
		} else if time.Since(moved) > patience {
			return "", fmt.Errorf("indexing has stopped with %d chats pending, %d of them failed", filling.Pending, filling.Failed)
		}
		if time.Since(reported) > 15*time.Second {
			reported = time.Now()
			fmt.Fprintf(progress, "  %d messages indexed, %d chats to go\n", filling.Messages, filling.Pending)
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
	}
}
