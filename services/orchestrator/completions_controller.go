package orchestrator

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/chatcontext"
	"github.com/threadkeep/threadkeep/services/orchestrator/completions"
	"github.com/threadkeep/threadkeep/services/orchestrator/dtos"
)

// CompletionsController serves the callers that keep their own conversation or run their own loop.
type CompletionsController struct {
	completions *completions.Service
	contexts    *chatcontext.Builder
}

// NewCompletionsController returns the controller.
func NewCompletionsController(service *completions.Service, contexts *chatcontext.Builder) *CompletionsController {
	return &CompletionsController{completions: service, contexts: contexts}
}

// Routes implements httpapi.Controller.
func (c *CompletionsController) Routes(api huma.API) {
	httpapi.Register(api, huma.Operation{
		OperationID: "createChatCompletion", Method: http.MethodPost, Path: httpapi.CompletionsPath, Tags: []string{"OpenAI"},
		Summary:          "Answer a conversation in OpenAI's protocol, with memory, and store what is new in it",
		SkipValidateBody: true,
		Responses: httpapi.AlsoReplies[dtos.Completion](api, "200",
			`The reply, with its chat's id in the header X-Chat-Id. With "stream": true in the body, it is OpenAI's stream of chunks.`),
	}, c.complete)
	httpapi.Register(api, huma.Operation{
		OperationID: "getChatContext", Method: http.MethodPost, Path: "/v1/chats/{id}/context", Tags: []string{"Turns"},
		Summary: "Get the summary, memory and history that fit, for your own model call",
	}, c.context)
}

func (c *CompletionsController) context(ctx context.Context, in *dtos.GetChatContext) (*httpapi.Body[dtos.ChatContext], error) {
	built, err := c.contexts.Build(ctx, access.CallerFrom(ctx), in.ToDomain())
	return httpapi.Reply(dtos.FromContext(built)), err
}

func (c *CompletionsController) complete(ctx context.Context, in *dtos.CreateCompletion) (*huma.StreamResponse, error) {
	caller := access.CallerFrom(ctx)
	request, err := in.ToDomain(caller.UserID)
	if err != nil {
		return nil, err
	}
	running, err := c.completions.Start(ctx, caller, request)
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(out huma.Context) {
		exchange := humaecho.Unwrap(out)
		reply := completionReply{w: exchange.Response(), r: exchange.Request(), running: running, shape: dtos.NewCompletion(request.AgentID)}
		if running.ChatID != "" {
			out.SetHeader("X-Chat-Id", running.ChatID)
		}
		if request.Unstored {
			defer running.Cancel() // No retry could pick the reply up.
		}
		if stream, withUsage := in.Body.Streams(); stream {
			reply.stream(ctx, withUsage)
		} else if result, err := running.Wait(ctx); err != nil {
			httpapi.WriteError(reply.w, reply.r, err)
		} else {
			httpapi.WriteJSON(reply.w, http.StatusOK, jsonType, reply.shape.Whole(result))
		}
	}}, nil
}

// completionReply writes a stream of chunks.
type completionReply struct {
	w       http.ResponseWriter
	r       *http.Request
	running completions.Completion
	shape   dtos.Completion
	// out is nil until there is something to send, so that an early failure still gets its own status.
	out *httpapi.EventWriter
}

func (c *completionReply) stream(ctx context.Context, withUsage bool) {
	quiet := time.NewTicker(keepAlive)
	defer quiet.Stop()
	for {
		select {
		case <-ctx.Done():
		case <-quiet.C:
			c.open().Write(":ping\n\n")
		case <-c.running.Updated():
			c.sendTokens()
		case <-c.running.Done():
			c.end(ctx, withUsage)
			return
		}
		// Closing a stream is how a client stops a reply. One that leaves earlier may be about to retry.
		if c.out != nil && (ctx.Err() != nil || c.out.Flush("") != nil) {
			c.running.Cancel()
			return
		}
		if ctx.Err() != nil {
			return
		}
	}
}

func (c *completionReply) open() *httpapi.EventWriter {
	if c.out == nil {
		c.out = httpapi.NewEventWriter(c.w)
		c.send(c.shape.Opening())
	}
	return c.out
}

// send leaves a failure for the next flush to report.
func (c *completionReply) send(chunk dtos.Completion) { _ = c.open().Send("", chunk) }

func (c *completionReply) sendTokens() {
	for _, event := range c.running.Events() {
		if event.Token != "" {
			c.send(c.shape.Token(event.Token))
		}
	}
}

func (c *completionReply) end(ctx context.Context, withUsage bool) {
	c.sendTokens()
	if c.out != nil {
		_ = c.out.Flush("") // The text need not wait for the rest.
	}
	switch result, err := c.running.Wait(ctx); {
	case err != nil && c.out == nil:
		httpapi.WriteError(c.w, c.r, err)
	case err != nil:
		// Some versions of OpenAI's libraries raise only for an event of this name.
		c.out.Write("event: error\n")
		_ = c.out.Send("", dtos.CompletionFailure{Error: httpapi.OpenAIErrorOf(httpapi.Report(ctx, err))})
	default:
		for _, chunk := range c.shape.Closing(result, withUsage) {
			c.send(chunk)
		}
		c.out.Write("data: [DONE]\n\n")
	}
}
