// Package logs reads what agents and people write themselves: session logs, lists of messages and decision state.
package logs

import (
	"cmp"
	"encoding/json"
	"errors"
	"hash/maphash"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

// plain reads one message a line: {role, content, timestamp?, metadata?, id?, name?, chat?}.
type plain struct {
	// fileChat is the chat of the lines that name none.
	fileChat string
	// counts holds the messages with text read so far by a hash of their chat, to stay small with many chats.
	counts map[uint64]int32
	seed   maphash.Seed
}

// Plain returns the reader of a file.
func Plain(name string) transcript.ReadFunc {
	return (&plain{fileChat: transcript.NameWithoutExtension(name), counts: map[uint64]int32{}, seed: maphash.MakeSeed()}).read
}

func (p *plain) read(record []byte) (found transcript.Content, err error) {
	var line spoken
	if err := json.Unmarshal(record, &line); err != nil {
		return found, err
	}
	message := transcript.Message{ID: string(line.ID)}
	if message.Metadata, err = metadataObject(line.Metadata); err != nil {
		return found, err
	}
	if err := line.addTo(&found, message); err != nil {
		return found, err
	}
	if len(found.Messages) == 0 {
		return found, nil
	}

	added := &found.Messages[0]
	// A line's time and chat are no part of any library's message.
	added.Original = nil
	if p.fileChat == "" && line.Chat == "" && !added.HasText() {
		found.Messages = nil
		found.Skip(transcript.SkipOther)
		return found, nil
	}
	if p.fileChat == "" && added.HasText() {
		// With no file name, a conversation is known by how it starts.
		p.fileChat = "transcript-" + transcript.Digest(added.Text, added.CreatedAt.Format(time.RFC3339))
	}
	found.Chat = transcript.Chat{ID: cmp.Or(string(line.Chat), p.fileChat), Unnamed: line.Chat == "", Plain: true}
	found.Chat.Title = found.Chat.ID
	if !added.HasText() {
		return found, nil
	}
	key := maphash.String(p.seed, found.Chat.ID)
	p.counts[key]++
	if added.ID == "" {
		added.ID = transcript.DeriveID(int(p.counts[key]), string(added.Role), added.Text)
	}
	return found, nil
}

// metadataObject also takes an object inside a string, as programs on SQLite write it.
func metadataObject(written json.RawMessage) (object json.RawMessage, err error) {
	var inString string
	if json.Unmarshal(written, &inString) == nil {
		written = json.RawMessage(strings.TrimSpace(inString))
	}
	if len(written) > 0 {
		if written[0] != '{' || !json.Valid(written) {
			return nil, errors.New("metadata must be a JSON object")
		}
		object = written
	}
	return object, nil
}
