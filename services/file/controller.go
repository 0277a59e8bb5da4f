package file

import (
	"cmp"
	"context"
	"io"
	"mime"
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/file/dtos"
	"github.com/threadkeep/threadkeep/services/file/files"
)

const (
	filesPath = "/v1/files"
	filePath  = filesPath + "/{id}"
	bytesType = "application/octet-stream"
)

// Controller serves the file routes.
type Controller struct{ files *files.Service }

// NewController returns the controller.
func NewController(files *files.Service) *Controller { return &Controller{files: files} }

// Routes implements httpapi.Controller.
func (c *Controller) Routes(api huma.API) {
	tags := []string{"Files"}
	httpapi.Register(api, huma.Operation{
		OperationID: "uploadFile", Method: http.MethodPost, Path: filesPath, Tags: tags, DefaultStatus: http.StatusCreated,
		Summary:     "Upload a file",
		Description: "It goes when the last message or document that holds it goes, or after a day if none has held it.",
	}, c.upload)
	// Described afterwards, since huma would read a body that it knew of into memory.
	api.OpenAPI().Paths[filesPath].Post.RequestBody = &huma.RequestBody{
		Required: true, Content: map[string]*huma.MediaType{"multipart/form-data": {Schema: httpapi.SchemaOf[dtos.FileForm](api)}},
	}
	httpapi.Register(api, huma.Operation{
		OperationID: "getFile", Method: http.MethodGet, Path: filePath, Tags: tags,
		Summary: "Get what is known of a file",
	}, c.get)
	httpapi.Register(api, huma.Operation{
		OperationID: "downloadFile", Method: http.MethodGet, Path: filePath + "/content", Tags: tags,
		Summary: "Download a file",
		Responses: map[string]*huma.Response{"200": {
			Description: "The bytes, in a form that no browser runs.",
			Content:     map[string]*huma.MediaType{bytesType: {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}},
		}},
	}, c.download)
	httpapi.Register(api, huma.Operation{
		OperationID: "deleteFile", Method: http.MethodDelete, Path: filePath, Tags: tags, DefaultStatus: http.StatusNoContent,
		Summary:     "Delete a file",
		Description: "Messages keep its id. A document that was made from it keeps its text.",
	}, c.delete)
}

func (c *Controller) upload(ctx context.Context, in *httpapi.StreamedBody) (*httpapi.Body[dtos.File], error) {
	upload, err := dtos.ToUpload(in)
	if err != nil {
		return nil, err
	}
	file, err := c.files.Upload(ctx, access.CallerFrom(ctx), upload)
	return httpapi.Reply(dtos.FromFile(file)), err
}

func (c *Controller) get(ctx context.Context, in *dtos.FilePath) (*httpapi.Body[dtos.File], error) {
	file, err := c.files.Get(ctx, access.CallerFrom(ctx), in.ID)
	return httpapi.Reply(dtos.FromFile(file)), err
}

func (c *Controller) download(ctx context.Context, in *dtos.FilePath) (*huma.StreamResponse, error) {
	file, content, err := c.files.Open(ctx, access.CallerFrom(ctx), in.ID)
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(reply huma.Context) {
		defer content.Close()
		// Any one of the first four keeps a page or an SVG from running.
		reply.SetHeader("Content-Type", bytesType)
		reply.SetHeader("X-Content-Type-Options", "nosniff")
		reply.SetHeader("Content-Security-Policy", "sandbox; default-src 'none'")
		reply.SetHeader("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": cmp.Or(file.Name, file.ID)}))
		reply.SetHeader("Cache-Control", "no-store")
		// With the length, a client can tell a download that broke off.
		reply.SetHeader("Content-Length", strconv.FormatInt(file.Size, 10))
		if _, err := io.Copy(reply.BodyWriter(), content); err != nil {
			_ = httpapi.Report(ctx, err)
		}
	}}, nil
}

func (c *Controller) delete(ctx context.Context, in *dtos.FilePath) (*struct{}, error) {
	return &struct{}{}, c.files.Delete(ctx, access.CallerFrom(ctx), in.ID)
}
