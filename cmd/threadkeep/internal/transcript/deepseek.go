package transcript

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
)

// readDeepSeek reads a conversation of DeepSeek's export. It has ChatGPT's tree, with other messages in it.
func readDeepSeek(record []byte) (found content, err error) {
	var conversation struct {
		ID         label
		Title      string
		InsertedAt moment `json:"inserted_at"`
		Mapping    map[string]struct {
			Parent  label
			Message struct {
				InsertedAt moment `json:"inserted_at"`
				Fragments  []struct {
					Type    string
					Content json.RawMessage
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
	found.chat = Chat{ID: string(conversation.ID), Title: conversation.Title, CreatedAt: conversation.InsertedAt.Time}
	var nodes []node
	for _, id := range slices.Sorted(maps.Keys(conversation.Mapping)) {
		entry := conversation.Mapping[id]
		n := node{Message: Message{ID: id, CreatedAt: entry.Message.InsertedAt.Time}, parent: string(entry.Parent)}
		for _, fragment := range entry.Message.Fragments {
			var text string
			if role, spoken := deepSeekRoles[keyword(fragment.Type)]; spoken && json.Unmarshal(fragment.Content, &text) == nil {
				n.Role, n.Text = role, paragraphs([]string{n.Text, text})
			}
		}
		if n.Role == "" && len(entry.Message.Fragments) > 0 {
			n.skip = SkipTool
		}
		nodes = append(nodes, n)
	}
	err = found.addTree(nodes, "")
	return found, err
}

var deepSeekRoles = map[string]Role{"request": User, "response": Assistant}
