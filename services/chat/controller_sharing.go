package chat

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/dtos"
	"github.com/threadkeep/threadkeep/services/chat/sharing"
)

// SharingController serves participants and mentions.
type SharingController struct {
	sharing *sharing.Service
}

// NewSharingController returns the controller.
func NewSharingController(sharing *sharing.Service) *SharingController {
	return &SharingController{sharing: sharing}
}

// Routes implements httpapi.Controller.
func (c *SharingController) Routes(api huma.API) {
	const participantsPath = chatPath + "/participants"
	tags := []string{"Shared chats"}
	httpapi.Register(api, huma.Operation{
		OperationID: "setParticipant", Method: http.MethodPut, Path: participantsPath + "/{userId}", Tags: tags,
		Summary: "Share a chat with a user, or change their role",
	}, c.set)
	httpapi.Register(api, huma.Operation{
		OperationID: "removeParticipant", Method: http.MethodDelete, Path: participantsPath + "/{userId}", Tags: tags, DefaultStatus: http.StatusNoContent,
		Summary: "Take a chat from a participant",
	}, c.remove)
	httpapi.Register(api, huma.Operation{
		OperationID: "listParticipants", Method: http.MethodGet, Path: participantsPath, Tags: tags,
		Summary: "List a chat's participants",
	}, c.list)
	httpapi.Register(api, huma.Operation{
		OperationID: "listMentions", Method: http.MethodGet, Path: "/v1/mentions", Tags: tags,
		Summary: "List the messages that mention a user, newest first",
	}, c.mentions)
}

func (c *SharingController) set(ctx context.Context, in *dtos.SetParticipant) (*httpapi.Body[dtos.Participant], error) {
	added, err := c.sharing.Add(ctx, access.CallerFrom(ctx), in.ID, domain.Participant{UserID: in.UserID, Role: domain.ParticipantRole(in.Body.Role)})
	return httpapi.Reply(dtos.FromParticipant(added)), err
}

func (c *SharingController) remove(ctx context.Context, in *dtos.ParticipantPath) (*struct{}, error) {
	return &struct{}{}, c.sharing.Remove(ctx, access.CallerFrom(ctx), in.ID, in.UserID)
}

func (c *SharingController) list(ctx context.Context, in *dtos.ChatPath) (*httpapi.Body[httpapi.Page[dtos.Participant]], error) {
	participants, err := c.sharing.List(ctx, access.CallerFrom(ctx), in.ID)
	return httpapi.Reply(httpapi.NewPage(participants, (*string)(nil), dtos.FromParticipant)), err
}

func (c *SharingController) mentions(ctx context.Context, in *dtos.ListMentions) (*httpapi.Body[httpapi.Page[dtos.Message]], error) {
	after, err := httpapi.Position[domain.Mention](in.PageQuery)
	if err != nil {
		return nil, err
	}
	query := domain.MentionQuery{AgentID: in.AgentID, UserID: in.UserID, Since: in.After, After: after, Limit: in.Limit}
	page, err := c.sharing.Mentions(ctx, access.CallerFrom(ctx), query)
	return httpapi.Reply(httpapi.NewPage(page.Messages, page.Next, dtos.FromMessage)), err
}
