package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
)

// readAISDK reads a chat of the AI SDK: {"id", "messages"}. A bare list of its messages is a plain transcript.
func readAISDK(record []byte) (found content, err error) {
	var chat struct {
		ID, ChatID, UserID label
		Title              string
		CreatedAt          moment
		Messages           []spoken
	}
	if err := json.Unmarshal(record, &chat); err != nil {
		return found, err
	}
	found.user = string(chat.UserID)
	found.chat = Chat{ID: string(cmp.Or(chat.ChatID, chat.ID)), Title: chat.Title, CreatedAt: chat.CreatedAt.Time}
	if found.chat.ID == "" {
		return found, errors.New("id is missing")
	}
	for i, said := range chat.Messages {
		id := cmp.Or(string(said.ID), derivedID(i+1, said.Role, said.Content.text))
		if err := said.addTo(&found, Message{ID: id, CreatedAt: chat.CreatedAt.Time}); err != nil {
			return found, fmt.Errorf("messages[%d]: %w", i, err)
		}
	}
	return found, nil
}
