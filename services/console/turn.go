package console

import (
	"encoding/json"
	"html/template"
	"net/http"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/markup"
)

var errNothingToRetry = &client.Error{Status: http.StatusNotFound, Detail: "The message to answer has been deleted."}

// An update is one line of a streamed turn, for static/chat.js.
type update struct {
	// ChatID comes first, once the user's message is stored.
	ChatID string `json:"chatId,omitempty"`
	// HTML is the whole reply so far, and Text is to be added to the last HTML.
	HTML template.HTML   `json:"html,omitempty"`
	Text string          `json:"text,omitempty"`
	Tool *client.ToolRef `json:"tool,omitempty"`
	// Error ends a turn that failed.
	Error string `json:"error,omitempty"`
}

func runTurn(r *request) error {
	request, err := r.turnRequest()
	if err != nil {
		return err
	}
	if !r.scripted() {
		turn, err := r.api.Turn(r.ctx(), request)
		if err != nil {
			return err
		}
		return r.redirect(chatLink(turn.ChatID))
	}

	var reply growingReply
	started := false
	for event, err := range r.api.StreamTurn(r.ctx(), request) {
		switch {
		case err != nil && !started:
			return err
		case err != nil:
			r.send(update{Error: r.explain(err).Detail})
		case event.Type == client.EventStart:
			started = true
			r.out.Header().Set("Content-Type", "application/x-ndjson")
			r.out.Header().Set("X-Accel-Buffering", "no")
			r.send(update{ChatID: event.ChatID})
		case event.Type == client.EventToken:
			r.send(reply.add(event.Token))
		case event.Type == client.EventTool:
			r.send(update{Tool: &client.ToolRef{CallID: event.CallID, Name: event.Name, Status: event.Status}})
		}
	}
	return nil
}

// turnRequest reads a new message, or finds the stored one to answer again.
func (r *request) turnRequest() (client.TurnRequest, error) {
	request := client.TurnRequest{ChatID: r.field("chat"), Message: client.Text(r.field("message")), ExternalID: r.field("attempt")}
	if request.ChatID == "" {
		request.AgentID, request.UserID = r.field("agent"), r.field("user")
	}
	seq := r.seq("retry")
	if seq == 0 {
		return request, nil
	}
	asked, err := r.api.ListMessages(r.ctx(), request.ChatID, client.MessageQuery{AfterSeq: seq - 1, BeforeSeq: seq + 1})
	if err != nil {
		return request, err
	}
	if len(asked.Items) == 0 {
		return request, errNothingToRetry
	}
	request.Message, request.ExternalID = asked.Items[0].Content, asked.Items[0].ExternalID
	return request, nil
}

// send ignores failure: a visitor who has left cancels the request, and that ends the stream.
func (r *request) send(u update) {
	_ = json.NewEncoder(r.out).Encode(u)
	_ = http.NewResponseController(r.out).Flush()
}

// A growingReply renders its Markdown now and then, and less often as it grows.
// Doing so for every token would take quadratic time.
type growingReply struct {
	text       strings.Builder
	nextRender time.Time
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

func stopTurn(r *request) error {
	if _, err := r.api.CancelTurn(r.ctx(), r.id()); err != nil {
		return err
	}
	return r.redirect(chatLink(r.id()))
}
