package orchestrator

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/dtos"
	"github.com/threadkeep/threadkeep/services/orchestrator/turn"
)

const conversationPath = "/api/chat/{conversationId}"

// SimpleController serves the simple chat API, for clients written against that older shape.
type SimpleController struct {
	conversations *turn.Conversations
}

// NewSimpleController returns the controller.
func NewSimpleController(conversations *turn.Conversations) *SimpleController {
	return &SimpleController{conversations: conversations}
}

// Routes implements httpapi.Controller.
func (c *SimpleController) Routes(api huma.API) {
	tags := []string{"Simple chat"}
	httpapi.Register(api, huma.Operation{
		OperationID: "simpleSend", Method: http.MethodPost, Path: "/api/chat", Tags: tags,
		Summary:   "Run a turn, which disconnecting cancels",
		Responses: turnReplies[dtos.SimpleReply](api),
	}, c.send)
	httpapi.Register(api, huma.Operation{
		OperationID: "simpleList", Method: http.MethodGet, Path: "/api/chat/conversations", Tags: tags,
		Summary: "List the conversations of the key's agent and user",
	}, c.list)
	httpapi.Register(api, huma.Operation{
		OperationID: "simpleHistory", Method: http.MethodGet, Path: conversationPath, Tags: tags,
		Summary: "Read a conversation's latest messages",
	}, c.history)
	httpapi.Register(api, huma.Operation{
		OperationID: "simpleDelete", Method: http.MethodDelete, Path: conversationPath, Tags: tags,
		Summary: "Delete a conversation",
	}, c.delete)
	httpapi.Register(api, huma.Operation{
		OperationID: "simpleHandoff", Method: http.MethodPost, Path: "/api/conversations/{id}/assistant-handoff", Tags: tags,
		Summary: "Hand a conversation off to its agent's handoffTo, or else HANDOFF_AGENT_ID",
	}, c.handOff)
}

func (c *SimpleController) send(ctx context.Context, in *httpapi.Body[dtos.SimpleRequest]) (*huma.StreamResponse, error) {
	running, err := c.conversations.Send(ctx, access.CallerFrom(ctx), in.Body.ConversationID, in.Body.Message)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, running.Cancel)
	return reply(ctx, running, in.Body.Stream, dtos.SimpleReplyFrom)
}

func (c *SimpleController) list(ctx context.Context, in *dtos.SimpleLimit) (*httpapi.Body[dtos.SimpleConversations], error) {
	chats, err := c.conversations.List(ctx, access.CallerFrom(ctx), in.Limit)
	if err != nil {
		return nil, err
	}
	return httpapi.Reply(dtos.SimpleConversationsFrom(chats)), nil
}

func (c *SimpleController) history(ctx context.Context, in *dtos.SimpleHistoryQuery) (*httpapi.Body[dtos.SimpleHistory], error) {
	messages, err := c.conversations.Latest(ctx, access.CallerFrom(ctx), in.ConversationID, in.Limit)
	if err != nil {
		return nil, err
	}
	return httpapi.Reply(dtos.SimpleHistoryFrom(in.ConversationID, messages)), nil
}

func (c *SimpleController) delete(ctx context.Context, in *dtos.SimplePath) (*httpapi.Body[dtos.SimpleDeletion], error) {
	if err := c.conversations.Delete(ctx, access.CallerFrom(ctx), in.ConversationID); err != nil {
		return nil, err
	}
	return httpapi.Reply(dtos.SimpleDeletion{Success: true, ConversationID: in.ConversationID}), nil
}

func (c *SimpleController) handOff(ctx context.Context, in *dtos.SimpleHandoffPath) (*httpapi.Body[dtos.SimpleHandoff], error) {
	target, err := c.conversations.HandOff(ctx, access.CallerFrom(ctx), in.ID)
	if err != nil {
		return nil, err
	}
	return httpapi.Reply(dtos.SimpleHandoff{TargetConversationID: target}), nil
}
