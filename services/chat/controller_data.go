package chat

import (
	"bufio"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/dtos"
	"github.com/threadkeep/threadkeep/services/chat/erasure"
	"github.com/threadkeep/threadkeep/services/chat/transfer"
)

const (
	linesType = "application/x-ndjson"
	// bytesType is the same file, for the generated clients that know no JSON lines.
	bytesType = "application/octet-stream"
	// exportBuffer is how much of an export is held back. A failure within it is an ordinary error reply.
	exportBuffer = 256 << 10
)

// DataController serves erasure, export and import.
type DataController struct {
	eraser   *erasure.Eraser
	transfer *transfer.Transfer
}

// NewDataController returns the controller.
func NewDataController(eraser *erasure.Eraser, transfer *transfer.Transfer) *DataController {
	return &DataController{eraser: eraser, transfer: transfer}
}

// Routes implements httpapi.Controller.
func (c *DataController) Routes(api huma.API) {
	tags := []string{"Data"}
	file := &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}
	lines := map[string]*huma.MediaType{linesType: file, bytesType: file}
	httpapi.Register(api, huma.Operation{
		OperationID: "createErasure", Method: http.MethodPost, Path: "/v1/erasures", Tags: tags, DefaultStatus: http.StatusAccepted,
		Summary:     "Erase a user, an agent, or what the two have in common",
		Description: "Covers what exists now, in every store. It revokes the matching bound keys and cancels the matching turns.",
	}, c.erase)
	httpapi.Register(api, huma.Operation{
		OperationID: "getErasure", Method: http.MethodGet, Path: "/v1/erasures/{id}", Tags: tags,
		Summary: "Follow an erasure",
	}, c.getErasure)
	httpapi.Register(api, huma.Operation{
		OperationID: "export", Method: http.MethodGet, Path: "/v1/export", Tags: tags,
		Summary:   "Export chats, messages, facts, files and documents",
		Responses: map[string]*huma.Response{"200": {Description: "One JSON record a line. The last has the type end.", Content: lines}},
	}, c.export)
	httpapi.Register(api, huma.Operation{
		OperationID: "import", Method: http.MethodPost, Path: "/v1/imports", Tags: tags,
		Summary: "Import an export",
		Description: "Needs a tenant key. It takes a body of any size, stores only what is new, and is safe to repeat. " +
			"It calls no model: POST /v1/consolidations extracts facts from the imported chats.",
	}, c.importFile)
	// Described afterwards, since huma would read a body that it knew of into memory.
	api.OpenAPI().Paths["/v1/imports"].Post.RequestBody = &huma.RequestBody{Required: true, Content: lines}
}

func (c *DataController) erase(ctx context.Context, in *httpapi.Body[dtos.CreateErasure]) (*httpapi.Body[dtos.Erasure], error) {
	erasure, err := c.eraser.Erase(ctx, access.CallerFrom(ctx), access.Filter{AgentID: in.Body.AgentID, UserID: in.Body.UserID})
	return httpapi.Reply(dtos.FromErasure(erasure)), err
}

func (c *DataController) getErasure(ctx context.Context, in *dtos.ErasurePath) (*httpapi.Body[dtos.Erasure], error) {
	erasure, err := c.eraser.Get(ctx, access.CallerFrom(ctx), in.ID)
	return httpapi.Reply(dtos.FromErasure(erasure)), err
}

func (c *DataController) export(ctx context.Context, in *dtos.Export) (*huma.StreamResponse, error) {
	return &huma.StreamResponse{Body: func(stream huma.Context) {
		exchange := humaecho.Unwrap(stream)
		response := exchange.Response()
		response.Header().Set("Content-Type", linesType)
		if stream.Header("Accept") == bytesType {
			response.Header().Set("Content-Type", bytesType)
		}
		out := bufio.NewWriterSize(response, exportBuffer)
		err := c.transfer.Export(ctx, access.CallerFrom(ctx), domain.ExportQuery{Filter: access.Filter(in.OwnerFilter), ExternalIDs: in.ExternalIDs}, out)
		if err == nil {
			err = out.Flush()
		}
		switch {
		case err == nil:
		case !response.Committed:
			httpapi.WriteError(response, exchange.Request(), err)
		default:
			// Breaking the connection keeps a client from taking a part for the whole.
			_ = httpapi.Report(ctx, err)
			panic(http.ErrAbortHandler)
		}
	}}, nil
}

func (c *DataController) importFile(ctx context.Context, in *httpapi.StreamedBody) (*httpapi.Body[dtos.ImportReport], error) {
	report, err := c.transfer.Import(ctx, access.CallerFrom(ctx), in)
	return httpapi.Reply(dtos.FromImportReport(report)), err
}
