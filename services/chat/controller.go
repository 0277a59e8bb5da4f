package chat

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/dtos"
	"github.com/threadkeep/threadkeep/services/chat/pins"
)

const (
	chatsPath    = "/v1/chats"
	chatPath     = chatsPath + "/{id}"
	messagesPath = chatPath + "/messages"
	messagePath  = messagesPath + "/{messageId}"
)

// Controller serves the routes of chats and messages.
type Controller struct {
	chats *chats.Service
	pins  *pins.Service
}

// NewController returns the controller.
func NewController(chats *chats.Service, pins *pins.Service) *Controller {
	return &Controller{chats: chats, pins: pins}
}

// Routes implements httpapi.Controller.
func (c *Controller) Routes(api huma.API) {
	c.chatRoutes(api)
	c.messageRoutes(api)
	c.editRoutes(api)
}

func (c *Controller) chatRoutes(api huma.API) {
	tags := []string{"Chats"}
	httpapi.Register(api, huma.Operation{
		OperationID: "createChat", Method: http.MethodPost, Path: chatsPath, Tags: tags, DefaultStatus: http.StatusCreated,
		Summary:   "Open a chat",
		Responses: httpapi.AlsoReplies[dtos.Chat](api, "200", "The chat that this agent and user already have under that externalId."),
	}, c.createChat)
	httpapi.Register(api, huma.Operation{
		OperationID: "listChats", Method: http.MethodGet, Path: chatsPath, Tags: tags,
		Summary: "List chats, the most recently active first",
	}, c.listChats)
	httpapi.Register(api, huma.Operation{
		OperationID: "getChat", Method: http.MethodGet, Path: chatPath, Tags: tags,
		Summary: "Get a chat",
	}, c.getChat)
	httpapi.Register(api, huma.Operation{
		OperationID: "updateChat", Method: http.MethodPatch, Path: chatPath, Tags: tags,
		Summary: "Change a chat's title, metadata, memory flag, branch or window",
	}, c.updateChat)
	httpapi.Register(api, huma.Operation{
		OperationID: "deleteChat", Method: http.MethodDelete, Path: chatPath, Tags: tags, DefaultStatus: http.StatusNoContent,
		Summary: "Delete a chat and all that was derived from it",
	}, c.deleteChat)
	httpapi.Register(api, huma.Operation{
		OperationID: "handOffChat", Method: http.MethodPost, Path: chatPath + "/handoff", Tags: tags, DefaultStatus: http.StatusCreated,
		Summary:     "Continue a chat with another agent",
		Description: "Opens a chat for the same user, which starts with a note of what was said.",
	}, c.handOff)
	httpapi.Register(api, huma.Operation{
		OperationID: "listScopes", Method: http.MethodGet, Path: "/v1/scopes", Tags: tags,
		Summary: "List the agents and users that have data",
	}, c.listScopes)
}

func (c *Controller) messageRoutes(api huma.API) {
	tags := []string{"Messages"}
	httpapi.Register(api, huma.Operation{
		OperationID: "appendMessages", Method: http.MethodPost, Path: messagesPath, Tags: tags, DefaultStatus: http.StatusCreated,
		Summary: "Append messages, all or none",
		Description: "A repeated externalId returns the stored message. With another role or content it is 409 IDEMPOTENCY_CONFLICT, " +
			"unless onConflict is replace. With ?format= this is appendFormattedMessages.",
		Middlewares: httpapi.RegisterVariant(api, huma.Operation{
			OperationID: "appendFormattedMessages", Method: http.MethodPost, Path: formattedPath, Tags: tags, DefaultStatus: http.StatusCreated,
			Summary: "Append another library's messages, all or none",
		}, c.appendFormatted, "format"),
	}, c.appendMessages)
	httpapi.Register(api, huma.Operation{
		OperationID: "listMessages", Method: http.MethodGet, Path: messagesPath, Tags: tags,
		Summary: "List a chat's messages", Description: "With ?format= this is listFormattedMessages.",
		Middlewares: httpapi.RegisterVariant(api, huma.Operation{
			OperationID: "listFormattedMessages", Method: http.MethodGet, Path: formattedPath, Tags: tags,
			Summary: "List a chat's messages in another library's format",
		}, c.listFormatted, "format"),
	}, c.listMessages)
	httpapi.Register(api, huma.Operation{
		OperationID: "getMessage", Method: http.MethodGet, Path: messagePath, Tags: tags,
		Summary: "Get a message",
	}, c.getMessage)
	httpapi.Register(api, huma.Operation{
		OperationID: "deleteMessage", Method: http.MethodDelete, Path: messagePath, Tags: tags, DefaultStatus: http.StatusNoContent,
		Summary: "Delete a message and all that was derived from it",
	}, c.deleteMessage)
}

func (c *Controller) createChat(ctx context.Context, in *httpapi.Body[dtos.CreateChat]) (*dtos.OpenedChat, error) {
	opened, err := c.chats.CreateChat(ctx, access.CallerFrom(ctx), in.Body.ToDomain())
	reply := &dtos.OpenedChat{Status: http.StatusOK, Body: dtos.FromChat(opened.Chat)}
	if opened.Created {
		reply.Status = http.StatusCreated
	}
	return reply, err
}

func (c *Controller) listChats(ctx context.Context, in *dtos.ListChats) (*httpapi.Body[httpapi.Page[dtos.Chat]], error) {
	after, err := httpapi.Position[domain.ChatPosition](in.PageQuery)
	if err != nil {
		return nil, err
	}
	query := domain.ChatQuery{AgentID: in.AgentID, UserID: in.UserID, ExternalID: in.ExternalID, After: after, Limit: in.Limit}
	page, err := c.chats.ListChats(ctx, access.CallerFrom(ctx), query)
	return httpapi.Reply(httpapi.NewPage(page.Chats, page.Next, dtos.FromChat)), err
}

func (c *Controller) getChat(ctx context.Context, in *dtos.ChatPath) (*httpapi.Body[dtos.Chat], error) {
	chat, err := c.chats.GetChat(ctx, access.CallerFrom(ctx), domain.ChatRef{ChatID: in.ID})
	return httpapi.Reply(dtos.FromChat(chat)), err
}

func (c *Controller) updateChat(ctx context.Context, in *dtos.UpdateChat) (*httpapi.Body[dtos.Chat], error) {
	chat, err := c.pins.UpdateChat(ctx, access.CallerFrom(ctx), in.ToDomain())
	return httpapi.Reply(dtos.FromChat(chat)), err
}

func (c *Controller) deleteChat(ctx context.Context, in *dtos.ChatPath) (*struct{}, error) {
	return &struct{}{}, c.chats.DeleteChat(ctx, access.CallerFrom(ctx), domain.ChatRef{ChatID: in.ID})
}

func (c *Controller) handOff(ctx context.Context, in *dtos.HandOff) (*httpapi.Body[dtos.Handoff], error) {
	target, err := c.chats.HandOff(ctx, access.CallerFrom(ctx), domain.Handoff{ChatID: in.ID, TargetAgentID: in.Body.TargetAgentID})
	return httpapi.Reply(dtos.Handoff{TargetChatID: target.ID}), err
}

func (c *Controller) listScopes(ctx context.Context, in *dtos.ListScopes) (*httpapi.Body[httpapi.Page[dtos.Scope]], error) {
	after, err := httpapi.Position[access.Owner](in.PageQuery)
	if err != nil {
		return nil, err
	}
	query := domain.ScopeQuery{AgentID: in.AgentID, UserID: in.UserID, After: after, Limit: in.Limit}
	page, err := c.chats.ListScopes(ctx, access.CallerFrom(ctx), query)
	return httpapi.Reply(httpapi.NewPage(page.Scopes, page.Next, dtos.FromScope)), err
}

func (c *Controller) appendMessages(ctx context.Context, in *dtos.AppendMessages) (*httpapi.Body[dtos.AppendedMessages], error) {
	appended, err := c.chats.Submit(ctx, access.CallerFrom(ctx), in.ToDomain())
	return httpapi.Reply(dtos.FromAppended(appended)), err
}

func (c *Controller) listMessages(ctx context.Context, in *dtos.ListMessages) (*httpapi.Body[httpapi.Page[dtos.Message]], error) {
	query, err := in.ToDomain()
	if err != nil {
		return nil, err
	}
	page, err := c.chats.ListMessages(ctx, access.CallerFrom(ctx), query)
	return httpapi.Reply(in.Page(query, page)), err
}

func (c *Controller) getMessage(ctx context.Context, in *dtos.MessagePath) (*httpapi.Body[dtos.Message], error) {
	message, err := c.chats.GetMessage(ctx, access.CallerFrom(ctx), in.ToDomain())
	return httpapi.Reply(dtos.FromMessage(message)), err
}

func (c *Controller) deleteMessage(ctx context.Context, in *dtos.MessagePath) (*struct{}, error) {
	return &struct{}{}, c.chats.DeleteMessage(ctx, access.CallerFrom(ctx), in.ToDomain())
}
