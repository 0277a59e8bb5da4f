package chatpages

import (
	"cmp"
	"html/template"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/markup"
	"github.com/threadkeep/threadkeep/services/console/site"
)

var errMessageGone = &client.Error{Status: http.StatusNotFound, Detail: "That message has been deleted."}

// An update is one line of a stream, for static/chat.js.
type update struct {
	// ChatID opens a turn, once the user's message is stored.
	ChatID string `json:"chatId,omitempty"`
	// HTML is the whole reply so far, and Text is to be added to the last HTML.
	HTML      template.HTML   `json:"html,omitempty"`
	Text      string          `json:"text,omitempty"`
	Reasoning string          `json:"reasoning,omitempty"`
	Tool      *client.ToolRef `json:"tool,omitempty"`
	// Error ends a turn that failed.
	Error string `json:"error,omitempty"`
	// Changed says that the stored chat differs from the page. Seq is the message that was edited or deleted, if any.
	Changed bool  `json:"changed,omitempty"`
	Seq     int64 `json:"seq,omitempty"`
}

func runTurn(r *site.Request) error {
	request, err := turnRequest(r)
	if err != nil {
		return err
	}
	if !r.Scripted() {
		turn, err := r.API.Turn(r.Ctx(), request)
		if err != nil {
			return err
		}
		return r.Redirect(site.ChatLink(turn.ChatID))
	}

	var reply growingReply
	started := false
	for event, err := range r.API.StreamTurn(r.Ctx(), request) {
		switch {
		case err != nil && !started:
			return err
		case err != nil:
			site.SendLine(r, update{Error: r.Explain(err).Detail})
		default:
			started = true
			site.SendLine(r, reply.follow(event))
		}
	}
	return nil
}

// followChat passes on what others do in a chat, and the turns that they run.
func followChat(r *site.Request) error { //nolint:unparam // Every page has this signature.
	var reply growingReply
	site.SendLine(r, update{})
	for event, err := range r.API.Events(r.Ctx(), r.ID(), client.Watch{AfterSeq: new(r.Seq("after"))}) {
		switch {
		case err != nil:
			// The page finds out why by loading itself again.
			site.SendLine(r, update{Changed: true})
		case event.Type == client.EventEdited:
			site.SendLine(r, update{Changed: true, Seq: event.Message.Seq})
		case event.Type == client.EventStart || event.Type == client.EventToken || event.Type == client.EventReasoning || event.Type == client.EventTool:
			event.ChatID = r.ID()
			site.SendLine(r, reply.follow(event.Event))
		default:
			site.SendLine(r, update{Changed: true, Seq: event.Seq})
		}
	}
	return nil
}

// turnRequest reads a new message, or which stored one to answer again or to put in other words.
func turnRequest(r *site.Request) (client.TurnRequest, error) {
	request := client.TurnRequest{
		ChatID: r.Field("chat"), AgentID: r.Field("agent"), UserID: r.Field("user"), Message: client.Text(r.Field("message")), ExternalID: r.Field("attempt"),
	}
	seq := cmp.Or(r.Seq("retry"), r.Seq("edit"), r.Seq("regenerate"))
	if seq == 0 {
		var err error
		request.Message.Attachments, err = attachmentsOf(r)
		return request, err
	}
	page, err := r.API.ListMessages(r.Ctx(), request.ChatID, client.MessageQuery{Kinds: []client.MessageKind{client.KindMessage}, BeforeSeq: seq + 1, Limit: messagesPerPage})
	if err != nil || len(page.Items) == 0 || page.Items[0].Seq != seq {
		return request, cmp.Or[error](err, errMessageGone)
	}
	named, earlier := page.Items[0], page.Items[1:]
	switch {
	case r.Seq("retry") > 0:
		request.Message, request.ExternalID = named.Content, named.ExternalID
	case r.Seq("edit") > 0:
		if request.ParentSeq = new(int64(0)); len(earlier) > 0 {
			request.ParentSeq = &earlier[0].Seq
		}
		request.Message.Attachments, err = stillStored(r, named.Content.Attachments)
	default:
		asked := slices.IndexFunc(earlier, func(m client.Message) bool { return m.Role == client.RoleUser })
		if asked < 0 {
			return request, site.Invalid("No message of a user comes before this reply.")
		}
		request.Message, request.Regenerate, request.ParentSeq = client.Content{}, true, &earlier[asked].Seq
	}
	return request, err
}

// A growingReply renders its Markdown now and then, and less often as it grows.
// Doing so for every token would take quadratic time.
type growingReply struct {
	text       strings.Builder
	nextRender time.Time
}

func (g *growingReply) follow(event client.Event) update {
	switch event.Type {
	case client.EventStart:
		*g = growingReply{}
		return update{ChatID: event.ChatID}
	case client.EventToken:
		return g.add(event.Token)
	case client.EventReasoning:
		return update{Reasoning: event.Token}
	case client.EventTool:
		return update{Tool: &client.ToolRef{CallID: event.CallID, Name: event.Name, Status: event.Status}}
	default:
		return update{}
	}
}

func (g *growingReply) add(token string) update {
	const pause, pausePerByte = 50 * time.Millisecond, 20 * time.Microsecond
	g.text.WriteString(token)
	if time.Now().Before(g.nextRender) {
		return update{Text: token}
	}
	g.nextRender = time.Now().Add(pause + time.Duration(g.text.Len())*pausePerByte)
	// Markdown drops the white space at the end, which the next token follows.
	text := g.text.String()
	return update{HTML: markup.Markdown(text), Text: text[len(strings.TrimRight(text, " \t\n")):]}
}

func stopTurn(r *site.Request) error {
	if _, err := r.API.CancelTurn(r.Ctx(), r.ID()); err != nil {
		return err
	}
	return r.Redirect(site.ChatLink(r.ID()))
}
