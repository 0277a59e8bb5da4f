package logs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

// numberedChats names conversations that have no ids, by their place in the file and their text.
type numberedChats struct {
	position int
	// copies counts the conversations read so far by their digest.
	copies map[string]int
}

// OpenAI returns a reader of one conversation a line: {"messages": [...]}.
func OpenAI() transcript.ReadFunc { return new(numberedChats).readOpenAI }

func (n *numberedChats) readOpenAI(record []byte) (found transcript.Content, err error) {
	n.position++
	type conversation struct{ Messages []spoken }
	var line struct {
		conversation

		// Preference files and batch files nest the conversation.
		Input, Body conversation
		Preferred   []spoken `json:"preferred_output"`
	}
	if err := json.Unmarshal(record, &line); err != nil {
		return found, err
	}
	if line.Messages == nil && line.Input.Messages == nil && line.Body.Messages == nil {
		return found, errors.New("messages is missing")
	}
	found, err = n.chatOf("openai", slices.Concat(line.Messages, line.Input.Messages, line.Body.Messages, line.Preferred))
	fields := transcript.AsObject(record)
	var user transcript.Label
	_, _ = json.Unmarshal(fields.First("title"), &found.Chat.Title), json.Unmarshal(fields.First("userid"), &user)
	found.User = cmp.Or(string(user), found.User)
	return found, err
}

func (n *numberedChats) chatOf(prefix string, messages []spoken) (found transcript.Content, err error) {
	var said []string
	for i, message := range messages {
		if err := message.addTo(&found, transcript.Message{ID: strconv.Itoa(i + 1)}); err != nil {
			return found, fmt.Errorf("messages[%d]: %w", i, err)
		}
		said = append(said, message.Content.Text)
	}
	if n.copies == nil {
		n.copies = map[string]int{}
	}
	digest := transcript.Digest(said...)
	n.copies[digest]++
	found.Chat = transcript.Chat{ID: prefix + "-" + transcript.DeriveID(n.position, said...), Alias: fmt.Sprintf("%s-%s-%d", prefix, digest, n.copies[digest])}
	return found, nil
}
