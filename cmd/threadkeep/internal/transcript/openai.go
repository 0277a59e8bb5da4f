package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// numberedChats names conversations that have no ids, by their place in the file and their text.
type numberedChats struct {
	position int
	// copies counts the conversations read so far by their digest.
	copies map[string]int
}

// readOpenAI reads one conversation a line: {"messages": [...]}.
func (n *numberedChats) readOpenAI(record []byte) (found content, err error) {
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
	fields := asObject(record)
	var user label
	_, _ = json.Unmarshal(fields.first("title"), &found.chat.Title), json.Unmarshal(fields.first("userid"), &user)
	found.user = cmp.Or(string(user), found.user)
	return found, err
}

func (n *numberedChats) chatOf(prefix string, messages []spoken) (found content, err error) {
	var said []string
	for i, message := range messages {
		if err := message.addTo(&found, Message{ID: strconv.Itoa(i + 1)}); err != nil {
			return found, fmt.Errorf("messages[%d]: %w", i, err)
		}
		said = append(said, message.Content.text)
	}
	if n.copies == nil {
		n.copies = map[string]int{}
	}
	digest := Digest(said...)
	n.copies[digest]++
	found.chat = Chat{ID: prefix + "-" + derivedID(n.position, said...), Alias: fmt.Sprintf("%s-%s-%d", prefix, digest, n.copies[digest])}
	return found, nil
}
