package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
	"hash/maphash"
	"path"
	"regexp"
	"strings"
	"time"
)

var extensions = regexp.MustCompile(`(?i)(\.(jsonl|ndjson|json|txt|gz|zst))+$`)

// plain reads one message a line: {role, content, timestamp?, metadata?, id?, name?, chat?}.
type plain struct {
	// fileChat is the chat of the lines that name none.
	fileChat string
	// counts holds the messages read so far by a hash of their chat, to stay small with many chats.
	counts map[uint64]int32
	seed   maphash.Seed
}

func newPlain(name string) *plain {
	p := &plain{counts: map[uint64]int32{}, seed: maphash.MakeSeed()}
	if name != "" {
		p.fileChat = extensions.ReplaceAllString(path.Base(strings.ReplaceAll(name, `\`, "/")), "")
	}
	return p
}

// spoken holds the fields that plain transcripts and OpenAI's messages share.
type spoken struct {
	Role      string
	Name      label
	Content   speech
	ToolCalls json.RawMessage `json:"tool_calls"`
}

// addTo completes the message from the fields, unless it is a tool's.
func (s spoken) addTo(found *content, message Message) (err error) {
	if message.Role, err = parseRole(s.Role); err != nil {
		return err
	}
	message.Name, message.Text = string(s.Name), s.Content.text
	if message.Role == toolRole || (message.Text == "" && (s.Content.usesTools || s.ToolCalls != nil)) {
		found.skip(SkipTool)
		return nil
	}
	return found.add(message)
}

func (p *plain) read(record []byte) (found content, err error) {
	var line struct {
		spoken

		ID, Chat  label
		Timestamp moment
		Metadata  json.RawMessage
	}
	if err := json.Unmarshal(record, &line); err != nil {
		return found, err
	}
	message := Message{ID: string(line.ID), CreatedAt: line.Timestamp.Time}
	if message.Metadata, err = metadataObject(line.Metadata); err != nil {
		return found, err
	}
	if err := line.addTo(&found, message); err != nil {
		return found, err
	}
	if !line.Content.given && line.ToolCalls == nil {
		return found, errors.New("content is missing")
	}
	if len(found.messages) == 0 {
		return found, nil
	}

	added := &found.messages[0]
	if p.fileChat == "" {
		// With no file name, a conversation is known by how it starts.
		p.fileChat = "transcript-" + Digest(added.Text, added.CreatedAt.Format(time.RFC3339))
	}
	found.chat = Chat{ID: cmp.Or(string(line.Chat), p.fileChat), Unnamed: line.Chat == ""}
	found.chat.Title = found.chat.ID
	key := maphash.String(p.seed, found.chat.ID)
	p.counts[key]++
	if added.ID == "" {
		added.ID = derivedID(int(p.counts[key]), string(added.Role), added.Text)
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
