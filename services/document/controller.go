package document

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/document/documents"
	"github.com/threadkeep/threadkeep/services/document/dtos"
)

const (
	documentsPath = "/v1/documents"
	documentPath  = documentsPath + "/{id}"
)

// Controller serves the document routes.
type Controller struct{ documents *documents.Service }

// NewController returns the controller.
func NewController(documents *documents.Service) *Controller {
	return &Controller{documents: documents}
}

// Routes implements httpapi.Controller.
func (c *Controller) Routes(api huma.API) {
	tags := []string{"Documents"}
	httpapi.Register(api, huma.Operation{
		OperationID: "putDocument", Method: http.MethodPost, Path: documentsPath, Tags: tags, DefaultStatus: http.StatusCreated,
		Summary:   "Remember a document, in place of the one with its externalId",
		Responses: httpapi.AlsoReplies[dtos.Document](api, "200", "The document was replaced, or had not changed."),
	}, c.put)
	httpapi.Register(api, huma.Operation{
		OperationID: "listDocuments", Method: http.MethodGet, Path: documentsPath, Tags: tags,
		Summary:     "List documents, oldest first",
		Description: "agentId and userId select the documents that have them. Name a shared bank to list it. Files in chats are left out.",
	}, c.list)
	httpapi.Register(api, huma.Operation{
		OperationID: "getDocument", Method: http.MethodGet, Path: documentPath, Tags: tags,
		Summary: "Get a document with its text",
	}, c.get)
	httpapi.Register(api, huma.Operation{
		OperationID: "deleteDocument", Method: http.MethodDelete, Path: documentPath, Tags: tags, DefaultStatus: http.StatusNoContent,
		Summary: "Delete a document",
	}, c.delete)
}

func (c *Controller) put(ctx context.Context, in *httpapi.Body[dtos.PutDocument]) (*dtos.WrittenDocument, error) {
	stored, created, err := c.documents.Put(ctx, access.CallerFrom(ctx), in.Body.ToDomain())
	reply := &dtos.WrittenDocument{Status: http.StatusOK, Body: dtos.FromDocument(stored)}
	if created {
		reply.Status = http.StatusCreated
	}
	return reply, err
}

func (c *Controller) list(ctx context.Context, in *dtos.ListDocuments) (*httpapi.Body[httpapi.Page[dtos.Document]], error) {
	query, err := in.ToDomain()
	if err != nil {
		return nil, err
	}
	page, next, err := c.documents.List(ctx, access.CallerFrom(ctx), query)
	return httpapi.Reply(httpapi.NewPage(page, next, dtos.FromDocument)), err
}

func (c *Controller) get(ctx context.Context, in *dtos.DocumentPath) (*httpapi.Body[dtos.Document], error) {
	found, err := c.documents.Get(ctx, access.CallerFrom(ctx), in.ID)
	return httpapi.Reply(dtos.FromDocument(found)), err
}

func (c *Controller) delete(ctx context.Context, in *dtos.DocumentPath) (*struct{}, error) {
	return &struct{}{}, c.documents.Delete(ctx, access.CallerFrom(ctx), in.ID)
}
