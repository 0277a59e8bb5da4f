package transcript

import (
	"cmp"
	"encoding/json"
	"regexp"
	"time"
)

// grokCard matches the citations and tool cards that Grok leaves in a reply.
var grokCard = regexp.MustCompile(`(?s)<grok:render\b.*?</grok:render>|<xai:tool_usage_card>.*?</xai:tool_usage_card>`)

type grokResponse struct {
	ID              label `json:"_id"`
	Parent          label `json:"parent_response_id"`
	Sender, Message string
	CreateTime      moment `json:"create_time"`
}

// readGrok reads a conversation of xAI's account export. Some exports have no ids, and do not nest a response.
func readGrok(record []byte) (found content, err error) {
	var entry struct {
		Conversation struct {
			ID         label
			Title      string
			CreateTime moment `json:"create_time"`
			Leaf       label  `json:"leaf_response_id"`
		}
		Responses []struct {
			grokResponse

			Response *grokResponse
		}
	}
	if err := json.Unmarshal(record, &entry); err != nil || len(entry.Responses) == 0 {
		return found, err
	}
	nodes := make([]node, len(entry.Responses))
	for i, item := range entry.Responses {
		r := cmp.Or(item.Response, &item.grokResponse)
		// A reply's sender may be the name of its model.
		if role, _ := parseRole(r.Sender); role == "" && r.Sender != "" {
			r.Sender = string(Assistant)
		}
		message := Message{ID: string(r.ID), Text: grokCard.ReplaceAllString(r.Message, ""), CreatedAt: r.CreateTime.Time}
		nodes[i] = spokenNode(r.Sender, message, string(r.Parent))
	}
	about := entry.Conversation
	found.chat = Chat{
		ID:    cmp.Or(string(about.ID), "grok-"+Digest(about.CreateTime.Format(time.RFC3339Nano), nodes[0].Text)),
		Title: about.Title, CreatedAt: about.CreateTime.Time,
	}
	err = found.addList(nodes, string(about.Leaf))
	return found, err
}
