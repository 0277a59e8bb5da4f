package exports

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

// DeepSeek reads a conversation of DeepSeek's export. It has ChatGPT's tree, with other messages in it.
func DeepSeek(record []byte) (found transcript.Content, err error) {
	var conversation struct {
		ID         transcript.Label
		Title      string
		InsertedAt transcript.Moment `json:"inserted_at"`
		Mapping    map[string]struct {
			Parent  transcript.Label
			Message struct {
				InsertedAt transcript.Moment `json:"inserted_at"`
				Fragments  []struct {
					Type             string
					Content, Results json.RawMessage
				}
			}
		}
	}
	if err := json.Unmarshal(record, &conversation); err != nil {
		return found, err
	}
	if conversation.ID == "" {
		return found, errors.New("id is missing")
	}
	found.Chat = transcript.Chat{ID: string(conversation.ID), Title: conversation.Title, CreatedAt: conversation.InsertedAt.Time}
	var nodes []transcript.Node
	for _, id := range slices.Sorted(maps.Keys(conversation.Mapping)) {
		entry := conversation.Mapping[id]
		n := transcript.Node{Message: transcript.Message{ID: id, CreatedAt: entry.Message.InsertedAt.Time}, Parent: string(entry.Parent)}
		for _, fragment := range entry.Message.Fragments {
			var text string
			_ = json.Unmarshal(fragment.Content, &text) // A search has none.
			switch kind := transcript.Keyword(fragment.Type); {
			case deepSeekRoles[kind] != "":
				n.Role, n.Text, n.Parts = deepSeekRoles[kind], transcript.Paragraphs([]string{n.Text, text}), append(n.Parts, transcript.Said(text))
			case kind == "think":
				n.Parts = append(n.Parts, transcript.Thought(text))
			case fragment.Results != nil:
				n.Parts = append(n.Parts, transcript.Call("", kind, nil), transcript.Result("", kind, fragment.Results, false))
			}
			n.Role = cmp.Or(n.Role, transcript.Assistant)
		}
		nodes = append(nodes, n)
	}
	err = found.AddTree(nodes, "")
	return found, err
}

var deepSeekRoles = map[string]transcript.Role{"request": transcript.User, "response": transcript.Assistant}
