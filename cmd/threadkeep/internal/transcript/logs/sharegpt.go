package logs

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

// ShareGPT returns a reader of {"conversations": [{"from", "value"}]}. Its ids repeat between data sets, so a
// conversation is known as one of OpenAI's is.
func ShareGPT() transcript.ReadFunc { return new(numberedChats).readShareGPT }

func (n *numberedChats) readShareGPT(record []byte) (found transcript.Content, err error) {
	n.position++
	var entry struct {
		Title, System string
		Conversations []struct {
			From, Role     string
			Value, Content transcript.Speech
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
		messages = append(messages, spoken{Role: string(transcript.System), Content: transcript.Speech{Text: entry.System, Given: true}})
	}
	for _, turn := range entry.Conversations {
		if !turn.Value.Given {
			turn.Value = turn.Content
		}
		messages = append(messages, spoken{Role: cmp.Or(turn.From, turn.Role), Content: turn.Value})
	}
	found, err = n.chatOf("sharegpt", messages)
	found.Chat.Title = entry.Title
	return found, err
}
