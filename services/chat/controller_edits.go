package chat

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/dtos"
)

func (c *Controller) editRoutes(api huma.API) {
	tags := []string{"Messages"}
	httpapi.Register(api, huma.Operation{
		OperationID: "updateMessage", Method: http.MethodPatch, Path: messagePath, Tags: tags,
		Summary:     "Edit a message",
		Description: "Text that is replaced goes from search, summaries, titles, notes and facts, as after a delete.",
	}, c.editMessage)
	httpapi.Register(api, huma.Operation{
		OperationID: "setFeedback", Method: http.MethodPut, Path: messagePath + "/feedback", Tags: tags,
		Summary: "Rate a message",
	}, c.setFeedback)
	httpapi.Register(api, huma.Operation{
		OperationID: "deleteFeedback", Method: http.MethodDelete, Path: messagePath + "/feedback", Tags: tags, DefaultStatus: http.StatusNoContent,
		Summary: "Take a message's rating away",
	}, c.deleteFeedback)
	httpapi.Register(api, huma.Operation{
		OperationID: "rewindChat", Method: http.MethodPost, Path: chatPath + "/rewinds", Tags: tags,
		Summary:     "Take the last messages off the current branch",
		Description: "Nothing is deleted: a switch of headSeq brings them back.",
	}, c.rewind)
}

func (c *Controller) editMessage(ctx context.Context, in *dtos.EditMessage) (*httpapi.Body[dtos.Message], error) {
	message, err := c.chats.EditMessage(ctx, access.CallerFrom(ctx), in.ToDomain())
	return httpapi.Reply(dtos.FromMessage(message)), err
}

func (c *Controller) setFeedback(ctx context.Context, in *dtos.SetFeedback) (*httpapi.Body[dtos.Message], error) {
	feedback := &domain.Feedback{Rating: domain.Rating(in.Body.Rating), Comment: in.Body.Comment}
	message, err := c.chats.SetFeedback(ctx, access.CallerFrom(ctx), in.ToDomain(), feedback)
	return httpapi.Reply(dtos.FromMessage(message)), err
}

func (c *Controller) deleteFeedback(ctx context.Context, in *dtos.MessagePath) (*struct{}, error) {
	_, err := c.chats.SetFeedback(ctx, access.CallerFrom(ctx), in.ToDomain(), nil)
	return &struct{}{}, err
}

func (c *Controller) rewind(ctx context.Context, in *dtos.Rewind) (*httpapi.Body[dtos.RewoundMessages], error) {
	left, err := c.chats.Rewind(ctx, access.CallerFrom(ctx), domain.Rewind{ChatID: in.ID, Count: in.Body.Count, IfHeadSeq: in.Body.IfHeadSeq})
	return httpapi.Reply(dtos.FromRewound(left)), err
}
