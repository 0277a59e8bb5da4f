package httpapi

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/labstack/echo/v4"
	"golang.org/x/sync/semaphore"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/jsonlimit"
)

const (
	// A request takes about ten times its body in memory, so large ones take turns. Each weighs
	// its bytes and valueWeight for each value, and those at work weigh at most largeBodiesWeight.
	largeBodiesWeight = MaxBodyBytes * 3 / 2
	valueWeight       = 64
	pieceBytes        = 4 << 10
	// largeBodyTurn keeps a request that waits for a model or a slow client from holding up the others.
	largeBodyTurn = 10 * time.Second
)

// largeBodies is one for the process, as its memory is.
var largeBodies = semaphore.NewWeighted(largeBodiesWeight)

// limitBodies checks each operation's JSON body against the lengths of the lists in its schema.
func limitBodies(registry huma.Registry) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		body := ctx.Operation().RequestBody
		if body == nil || body.Content[echo.MIMEApplicationJSON] == nil {
			next(ctx)
			return
		}
		exchange := humaecho.Unwrap(ctx)
		shape := shapeOf(registry, body.Content[echo.MIMEApplicationJSON].Schema)
		serveWithBody(exchange.Response(), exchange.Request(), shape, func() { next(ctx) })
	}
}

// serveWithBody calls serve once the request's body has arrived and is within the limits.
func serveWithBody(w http.ResponseWriter, r *http.Request, shape jsonlimit.Shape, serve func()) {
	body, values, err := readBody(r, shape)
	if err != nil {
		WriteError(w, r, err)
		return
	}
	r.Body = io.NopCloser(body)
	if body.size > jsonlimit.SmallBytes {
		weight := int64(min(body.size+values*valueWeight, largeBodiesWeight))
		if err := largeBodies.Acquire(r.Context(), weight); err != nil {
			WriteError(w, r, err)
			return
		}
		release := sync.OnceFunc(func() { largeBodies.Release(weight) })
		defer release()
		defer time.AfterFunc(largeBodyTurn, release).Stop()
	}
	serve()
}

// heldBody keeps a body in pieces, so that it is not copied as it grows and is freed as it is read.
type heldBody struct {
	net.Buffers

	size int
}

func (b *heldBody) Write(piece []byte) (int, error) {
	b.Buffers, b.size = append(b.Buffers, bytes.Clone(piece)), b.size+len(piece)
	return len(piece), nil
}

func readBody(r *http.Request, shape jsonlimit.Shape) (body *heldBody, values int, err error) {
	if r.ContentLength > MaxBodyBytes {
		return nil, 0, ErrTooLarge
	}
	body = &heldBody{}
	source := io.LimitReader(r.Body, MaxBodyBytes+1)
	if r.ContentLength < 0 || r.ContentLength > jsonlimit.SmallBytes {
		// The handler words a fault of syntax, and one of the connection comes again below.
		if values, err = jsonlimit.Check(io.TeeReader(source, body), shape); apperr.IsKind(err, apperr.Invalid) {
			// A client that is still sending would miss the reply if the connection closed under it.
			_, _ = io.Copy(io.Discard, source)
			return nil, 0, err
		}
	}
	switch _, err := io.CopyBuffer(body, source, make([]byte, pieceBytes)); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, 0, errTooSlow
	case err != nil:
		return nil, 0, errMalformed.Saying("The request's body broke off.").Wrap(err)
	case body.size > MaxBodyBytes:
		return nil, 0, ErrTooLarge
	}
	return body, values, nil
}

// schemaShape implements jsonlimit.Shape.
type schemaShape struct {
	registry huma.Registry
	schema   *huma.Schema
}

func shapeOf(registry huma.Registry, schema *huma.Schema) jsonlimit.Shape {
	if schema != nil && schema.Ref != "" {
		schema = registry.SchemaFromRef(schema.Ref)
	}
	if schema == nil {
		return nil
	}
	return schemaShape{registry, schema}
}

func (s schemaShape) Member(name string) jsonlimit.Shape {
	member := s.schema.Properties[name]
	choices, _ := s.schema.Extensions["oneOf"].([]*huma.Schema)
	for _, choice := range slices.Concat(choices, s.schema.AnyOf) {
		if found := shapeOf(s.registry, choice).Member(name); found != nil {
			return found
		}
	}
	return shapeOf(s.registry, member)
}

func (s schemaShape) Items() (jsonlimit.Shape, int) {
	if s.schema.MaxItems == nil {
		return shapeOf(s.registry, s.schema.Items), 0
	}
	return shapeOf(s.registry, s.schema.Items), *s.schema.MaxItems
}

var errBrokenOff = apperr.New(http.StatusRequestTimeout, "REQUEST_TIMEOUT", "The body broke off, or paused for over 30 seconds.")

// StreamedBody is the input of an operation whose body is read as it arrives.
type StreamedBody struct {
	exchange huma.Context
}

// Resolve implements huma.Resolver.
func (b *StreamedBody) Resolve(exchange huma.Context) []error {
	b.exchange = exchange
	return nil
}

// Header returns one of the request's headers.
func (b *StreamedBody) Header(name string) string { return b.exchange.Header(name) }

// Read implements io.Reader. It times each read, so that a body may be of any size.
func (b *StreamedBody) Read(into []byte) (int, error) {
	// It fails only where there is no connection to stall.
	_ = b.exchange.SetReadDeadline(time.Now().Add(BodyTimeout))
	n, err := b.exchange.BodyReader().Read(into)
	if err == nil {
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		// The server goes on watching the connection, and would take the deadline for a client that left.
		_ = b.exchange.SetReadDeadline(time.Time{})
		return n, io.EOF
	}
	return n, errBrokenOff.Wrap(err)
}
