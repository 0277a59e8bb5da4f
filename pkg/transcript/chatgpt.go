package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	// citation matches both generations of ChatGPT's markers.
	citation = regexp.MustCompile(`\x{E200}[^\x{E200}\x{E201}]*\x{E201}|[\x{E200}-\x{E204}]|【[^【】†]*†[^【】]*】`)
	// entity is a marker that holds words of the sentence: entity["city","Porto",...].
	entity = regexp.MustCompile(`\x{E200}entity\x{E202}\["[^"]*",\s*"([^"]*)"[^\x{E201}]*\x{E201}`)
)

type chatGPTConversation struct {
	ID             label
	ConversationID label `json:"conversation_id"`
	Title          string
	CreateTime     moment `json:"create_time"`
	CurrentNode    string `json:"current_node"`
	DoNotRemember  bool   `json:"is_do_not_remember"`
	Mapping        map[string]struct {
		Parent  string
		Message *chatGPTMessage
	}
}

type chatGPTMessage struct {
	Author     struct{ Role string }
	Recipient  string
	CreateTime moment `json:"create_time"`
	Content    struct {
		Type  string `json:"content_type"`
		Parts []json.RawMessage
	}
	Metadata struct {
		Hidden       bool `json:"is_visually_hidden_from_conversation"`
		Instructions bool `json:"is_user_system_message"`
	}
}

// readChatGPT keeps the branch that the user last saw.
func readChatGPT(record []byte) (found content, err error) {
	var conversation chatGPTConversation
	if err := json.Unmarshal(record, &conversation); err != nil {
		return found, err
	}
	if conversation.Mapping == nil {
		return found, errors.New("mapping is missing")
	}
	parents, unread := map[string]string{}, 0
	for id, node := range conversation.Mapping {
		if parents[id] = node.Parent; node.Message != nil {
			unread++
		}
	}
	path := branch(parents, conversation.leaf(parents))
	latest := conversation.CreateTime
	for _, id := range path {
		message := conversation.Mapping[id].Message
		if message == nil {
			continue
		}
		unread--
		// A message without a time gets the one before it, not the day of the import.
		latest.Time = firstKnown(message.CreateTime, latest)
		if err := message.addTo(&found, Message{ID: id, CreatedAt: latest.Time}); err != nil {
			return found, fmt.Errorf("conversation %.60q: %w", conversation.Title, err)
		}
	}
	for range unread {
		found.skip(SkipBranch)
	}
	found.chat = Chat{
		ID:    cmp.Or(string(conversation.ConversationID), string(conversation.ID), "chatgpt-"+Digest(path[:min(len(path), 3)]...)),
		Title: conversation.Title, CreatedAt: conversation.CreateTime.Time, NoMemory: conversation.DoNotRemember,
	}
	return found, nil
}

// leaf is the current node, or else the newest node that has no children.
func (c chatGPTConversation) leaf(parents map[string]string) string {
	if _, known := c.Mapping[c.CurrentNode]; known {
		return c.CurrentNode
	}
	hasChild := map[string]bool{}
	for _, parent := range parents {
		hasChild[parent] = true
	}
	ids := slices.Sorted(maps.Keys(c.Mapping))
	// A cycle has no leaves, and then any of its nodes will do.
	if leaves := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return hasChild[id] }); len(leaves) > 0 {
		ids = leaves
	}
	if len(ids) == 0 {
		return ""
	}
	timeOf := func(id string) (at time.Time) {
		if message := c.Mapping[id].Message; message != nil {
			at = message.CreateTime.Time
		}
		return at
	}
	return slices.MaxFunc(ids, func(a, b string) int { return timeOf(a).Compare(timeOf(b)) })
}

func (m chatGPTMessage) addTo(found *content, message Message) error {
	message.Role, _ = parseRole(m.Author.Role)
	switch {
	case m.Metadata.Hidden, m.Metadata.Instructions, m.Content.Type == "user_editable_context", message.Role == System:
		found.skip(SkipHidden)
	case message.Role == toolRole, m.Recipient != "" && m.Recipient != "all", m.Content.Type == "thoughts", m.Content.Type == "reasoning_recap":
		found.skip(SkipTool)
	case message.Role == "":
		found.skip(SkipRole)
	case m.Content.Parts == nil:
		found.skip(SkipOther)
	default:
		if message.Text = m.text(); message.Role == Assistant {
			message.Text = citation.ReplaceAllString(entity.ReplaceAllString(message.Text, "$1"), "")
		}
		return found.add(message)
	}
	return nil
}

// text takes the strings, and the words of a voice chat. Other parts are pointers to media.
func (m chatGPTMessage) text() string {
	parts := make([]string, len(m.Content.Parts))
	for i, raw := range m.Content.Parts {
		var part struct {
			Type string `json:"content_type"`
			Text string
		}
		if json.Unmarshal(raw, &parts[i]) != nil && json.Unmarshal(raw, &part) == nil && strings.HasSuffix(part.Type, "transcription") {
			parts[i] = part.Text
		}
	}
	return paragraphs(parts)
}
