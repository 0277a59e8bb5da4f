// Package httpapi is the HTTP frame that every slice shares: routing, keys,
// validation, problem details, paging, limits, logs and metrics.
package httpapi

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/labstack/echo/v4"

	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/version"
)

const (
	// MaxBodyBytes bounds a JSON request.
	MaxBodyBytes = 16 << 20
	// BodyTimeout bounds how long a slow client may take to send one.
	BodyTimeout = 30 * time.Second

	bearerScheme = "apiKey"
)

// Controller is a slice's set of routes. A zero controller must be able to
// register them, so that a role can describe routes that it does not serve.
type Controller interface {
	Routes(api huma.API)
}

// Body is the input or output of an operation that has only a JSON body.
type Body[T any] struct {
	Body T
}

// Reply wraps a JSON body as an operation's output.
func Reply[T any](body T) *Body[T] { return &Body[T]{Body: body} }

// Register adds an operation, which needs a key and has the API's limits. An
// error from the handler reaches the client as [apperr.From] words it.
func Register[In, Out any](api huma.API, op huma.Operation, handler func(context.Context, *In) (*Out, error)) {
	op.Security = []map[string][]string{{bearerScheme: {}}}
	// A misspelt filter would otherwise widen a list without a word.
	op.RejectUnknownQueryParameters = strings.HasPrefix(op.Path, "/v1/")
	if op.MaxBodyBytes == 0 {
		// huma refuses a body of exactly this size.
		op.MaxBodyBytes = MaxBodyBytes + 1
	}
	// The router has set a deadline. One set after the body has been read would cancel a long request.
	op.BodyReadTimeout = -1
	huma.Register(api, op, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handler(ctx, in)
		if err != nil {
			return nil, problemFor(ctx, err)
		}
		return out, nil
	})
	describeErrors(api, op)
}

// describeErrors documents the problem reply, which huma leaves out of an
// operation that lists several replies of its own.
func describeErrors(api huma.API, op huma.Operation) {
	if op.Responses != nil && op.Responses["default"] == nil {
		op.Responses["default"] = &huma.Response{
			Description: "Error",
			Content:     map[string]*huma.MediaType{problemContentType: {Schema: SchemaOf[Problem](api)}},
		}
	}
}

// AlsoReplies documents a second success status, for Operation.Responses.
func AlsoReplies[T any](api huma.API, status, description string) map[string]*huma.Response {
	return map[string]*huma.Response{status: {
		Description: description,
		Content:     map[string]*huma.MediaType{echo.MIMEApplicationJSON: {Schema: SchemaOf[T](api)}},
	}}
}

func newAPI(router *echo.Echo) huma.API {
	format := huma.Format{Marshal: encodeJSON, Unmarshal: decodeJSON}
	return humaecho.New(router, huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info: &huma.Info{
				Title:       "Threadkeep",
				Version:     version.String(),
				Description: "The chat store and long-term memory of an agent platform.",
			},
			Components: &huma.Components{
				Schemas:         huma.NewMapRegistry(schemasPath, huma.DefaultSchemaNamer),
				SecuritySchemes: map[string]*huma.SecurityScheme{bearerScheme: {Type: "http", Scheme: "bearer"}},
			},
		},
		Formats:       map[string]huma.Format{echo.MIMEApplicationJSON: format, "json": format},
		DefaultFormat: echo.MIMEApplicationJSON,
	})
}

func encodeJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func decodeJSON(body []byte, into any) error {
	return json.Unmarshal(cleantext.JSON(body), into)
}

// WriteJSON sends a JSON reply from a plain handler.
func WriteJSON(w http.ResponseWriter, status int, contentType string, body any) {
	w.Header().Set(echo.HeaderContentType, contentType)
	w.WriteHeader(status)
	// A failure here means that the client has gone.
	_ = encodeJSON(w, body)
}

// SchemaOf returns the JSON schema of T, registering it under its type's name.
func SchemaOf[T any](api huma.API) *huma.Schema {
	return api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

// RegisterVariant adds an operation that also answers on another route, if the query there has a certain parameter.
// That route needs the middleware that it returns. OpenAPI cannot give one operation two sets of types.
func RegisterVariant[In, Out any](
	api huma.API, op huma.Operation, handler func(context.Context, *In) (*Out, error), parameter string,
) huma.Middlewares {
	Register(api, op, handler)
	variant := &unrouted{API: api}
	Register(variant, huma.Operation{OperationID: op.OperationID, Method: op.Method, Path: op.Path, DefaultStatus: op.DefaultStatus, Hidden: true}, handler)

	return huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		if url := ctx.URL(); url.RawQuery != "" && url.Query().Has(parameter) {
			next = variant.adapter.serve
		}
		next(ctx)
	}}
}

// unrouted is an API that keeps an operation's handler instead of giving it a route.
type unrouted struct {
	huma.API

	adapter keepingAdapter
}

func (u *unrouted) Adapter() huma.Adapter { return &u.adapter }

// Middlewares is empty, since the request has passed through them on the route that it came by.
func (u *unrouted) Middlewares() huma.Middlewares { return nil }

type keepingAdapter struct {
	huma.Adapter

	serve func(huma.Context)
}

func (a *keepingAdapter) Handle(_ *huma.Operation, serve func(huma.Context)) { a.serve = serve }
