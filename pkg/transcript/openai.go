package transcript

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// openAI reads one conversation a line: {"messages": [...]}. The format has no ids and no times.
type openAI struct {
	position int
	// copies counts the conversations read so far by their digest.
	copies map[string]int
}

func (o *openAI) read(record []byte) (found content, err error) {
	o.position++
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
	var said []string
	for i, message := range slices.Concat(line.Messages, line.Input.Messages, line.Body.Messages, line.Preferred) {
		if err := message.addTo(&found, Message{ID: strconv.Itoa(i + 1)}); err != nil {
			return found, fmt.Errorf("messages[%d]: %w", i, err)
		}
		said = append(said, message.Content.text)
	}
	digest := Digest(said...)
	o.copies[digest]++
	found.chat = Chat{ID: "openai-" + derivedID(o.position, said...), Alias: fmt.Sprintf("openai-%s-%d", digest, o.copies[digest])}
	return found, nil
}
