package access

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/access/dtos"
)

const keysPath = "/v1/keys"

// Controller serves the key routes.
type Controller struct {
	keys *domain.Service
}

// NewController returns the controller.
func NewController(keys *domain.Service) *Controller { return &Controller{keys: keys} }

// Routes implements httpapi.Controller.
func (c *Controller) Routes(api huma.API) {
	tags := []string{"Keys"}
	httpapi.Register(api, huma.Operation{
		OperationID: "createKey", Method: http.MethodPost, Path: keysPath, Tags: tags, DefaultStatus: http.StatusCreated,
		Summary:     "Mint a key",
		Description: "A tenant key mints bound keys. The admin key mints any key, and creates its tenant if need be.",
	}, c.create)
	httpapi.Register(api, huma.Operation{
		OperationID: "listKeys", Method: http.MethodGet, Path: keysPath, Tags: tags,
		Summary: "List the tenant's keys, oldest first",
	}, c.list)
	httpapi.Register(api, huma.Operation{
		OperationID: "revokeKey", Method: http.MethodDelete, Path: keysPath + "/{id}", Tags: tags, DefaultStatus: http.StatusNoContent,
		Summary: "Revoke a key, with effect within five seconds",
	}, c.revoke)
	httpapi.Register(api, huma.Operation{
		OperationID: "getIdentity", Method: http.MethodGet, Path: "/v1/identity", Tags: tags,
		Summary: "Describe the calling key: its tenant and its binding",
	}, c.identity)
}

func (c *Controller) create(ctx context.Context, in *httpapi.Body[dtos.CreateKey]) (*httpapi.Body[dtos.MintedKey], error) {
	spec, err := in.Body.ToSpec()
	if err != nil {
		return nil, err
	}
	minted, err := c.keys.Mint(ctx, domain.CallerFrom(ctx), spec)
	if err != nil {
		return nil, err
	}
	return httpapi.Reply(dtos.MintedKey{Key: dtos.FromKey(minted.Key), Secret: minted.Secret}), nil
}

func (c *Controller) list(ctx context.Context, in *dtos.ListKeys) (*httpapi.Body[httpapi.Page[dtos.Key]], error) {
	after, err := httpapi.Position[string](in.PageQuery)
	if err != nil {
		return nil, err
	}
	page, err := c.keys.List(ctx, domain.CallerFrom(ctx), domain.KeyQuery{Tenant: domain.Tenant(in.Tenant), After: after, Limit: in.Limit})
	if err != nil {
		return nil, err
	}
	return httpapi.Reply(httpapi.NewPage(page.Keys, page.Next, dtos.FromKey)), nil
}

func (c *Controller) revoke(ctx context.Context, in *dtos.KeyPath) (*struct{}, error) {
	return &struct{}{}, c.keys.Revoke(ctx, domain.CallerFrom(ctx), in.ID)
}

func (c *Controller) identity(ctx context.Context, _ *struct{}) (*httpapi.Body[dtos.Identity], error) {
	return httpapi.Reply(dtos.FromCaller(domain.CallerFrom(ctx))), nil
}
