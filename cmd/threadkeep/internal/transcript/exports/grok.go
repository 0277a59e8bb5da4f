package exports

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

// grokCard matches the citations and tool cards that Grok leaves in a reply.
var grokCard = regexp.MustCompile(`(?s)<grok:render\b.*?</grok:render>|<xai:tool_usage_card>.*?</xai:tool_usage_card>`)

type grokResponse struct {
	ID              transcript.Label `json:"_id"`
	Parent          transcript.Label `json:"parent_response_id"`
	Sender, Message string
	CreateTime      transcript.Moment `json:"create_time"`
	Thinking        json.RawMessage   `json:"thinking_trace"`
	SearchResults   json.RawMessage   `json:"web_search_results"`
}

// grokCall matches the name and the arguments in a tool's card.
var grokCall = regexp.MustCompile(`(?s)<xai:tool_name>(.*?)</xai:tool_name>\s*<xai:tool_args>(?:<!\[CDATA\[)?(.*?)(?:\]\]>)?</xai:tool_args>`)

// steps returns what Grok did before it replied.
func (r *grokResponse) steps() []transcript.Part {
	var thinking string
	_ = json.Unmarshal(r.Thinking, &thinking) // Only some exports have it.
	parts := []transcript.Part{transcript.Thought(grokCard.ReplaceAllString(thinking, ""))}
	for _, card := range grokCall.FindAllStringSubmatch(thinking+r.Message, -1) {
		parts = append(parts, transcript.Call("", card[1], transcript.Quote(card[2])))
	}
	if len(transcript.AsObject(r.SearchResults)) > 0 {
		const tool = "web_search"
		if !slices.ContainsFunc(parts, func(p transcript.Part) bool { return p.Name == tool }) {
			parts = append(parts, transcript.Call("", tool, nil))
		}
		parts = append(parts, transcript.Result("", tool, r.SearchResults, false))
	}
	return parts
}

// Grok reads a conversation of xAI's account export. Some exports have no ids, and do not nest a response.
func Grok(record []byte) (found transcript.Content, err error) {
	var entry struct {
		Conversation struct {
			ID         transcript.Label
			Title      string
			CreateTime transcript.Moment `json:"create_time"`
			Leaf       transcript.Label  `json:"leaf_response_id"`
		}
		Responses []struct {
			grokResponse

			Response *grokResponse
		}
	}
	if err := json.Unmarshal(record, &entry); err != nil || len(entry.Responses) == 0 {
		return found, err
	}
	nodes := make([]transcript.Node, len(entry.Responses))
	for i, item := range entry.Responses {
		r := cmp.Or(item.Response, &item.grokResponse)
		// A reply's sender may be the name of its model.
		if role, _ := transcript.ParseRole(r.Sender); role == "" && r.Sender != "" {
			r.Sender = string(transcript.Assistant)
		}
		message := transcript.Message{ID: string(r.ID), Text: grokCard.ReplaceAllString(r.Message, ""), Parts: r.steps(), CreatedAt: r.CreateTime.Time}
		nodes[i] = transcript.SpokenNode(r.Sender, message, string(r.Parent))
	}
	about := entry.Conversation
	found.Chat = transcript.Chat{
		ID:    cmp.Or(string(about.ID), "grok-"+transcript.Digest(about.CreateTime.Format(time.RFC3339Nano), nodes[0].Text)),
		Title: about.Title, CreatedAt: about.CreateTime.Time,
	}
	err = found.AddList(nodes, string(about.Leaf))
	return found, err
}
