package logs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

// AISDK reads a chat of the AI SDK: {"id", "messages"}. A bare list of its messages is a plain transcript.
func AISDK(record []byte) (found transcript.Content, err error) {
	var chat struct {
		ID, ChatID, UserID transcript.Label
		Title              string
		CreatedAt          transcript.Moment
		Messages           []spoken
	}
	if err := json.Unmarshal(record, &chat); err != nil {
		return found, err
	}
	found.User = string(chat.UserID)
	found.Chat = transcript.Chat{ID: string(cmp.Or(chat.ChatID, chat.ID)), Title: chat.Title, CreatedAt: chat.CreatedAt.Time}
	if found.Chat.ID == "" {
		return found, errors.New("id is missing")
	}
	for i, said := range chat.Messages {
		id := cmp.Or(string(said.ID), transcript.DeriveID(i+1, said.Role, said.Content.Text))
		if err := said.addTo(&found, transcript.Message{ID: id, CreatedAt: chat.CreatedAt.Time}); err != nil {
			return found, fmt.Errorf("messages[%d]: %w", i, err)
		}
	}
	return found, nil
}
