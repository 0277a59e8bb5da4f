package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
)

// readShareGPT reads {"conversations": [{"from", "value"}]}. Its ids repeat between data sets, so a
// conversation is known as one of OpenAI's is.
func (n *numberedChats) readShareGPT(record []byte) (found content, err error) {
	n.position++
	var entry struct {
		Title, System string
		Conversations []struct {
			From, Role     string
			Value, Content speech
		}
	}
	if err := json.Unmarshal(record, &entry); err != nil {
		return found, err
	}
	if entry.Conversations == nil {
		return found, errors.New("conversations is missing")
	}
	var messages []spoken
	if entry.System != "" {
		messages = append(messages, spoken{Role: string(System), Content: speech{text: entry.System, given: true}})
	}
	for _, turn := range entry.Conversations {
		messages = append(messages, spoken{Role: cmp.Or(turn.From, turn.Role), Content: cmp.Or(turn.Value, turn.Content)})
	}
	found, err = n.chatOf("sharegpt", messages)
	found.chat.Title = entry.Title
	return found, err
}
