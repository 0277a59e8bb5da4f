package httpapi

import (
	"context"
	"slices"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"
)

// RegisterWithVariant is Register for an operation that has other types if its query has a certain parameter.
// Each form is checked against its own schema, and the OpenAPI document gives both.
func RegisterWithVariant[In, Out, VariantIn, VariantOut any](
	api huma.API, op huma.Operation, handler func(context.Context, *In) (*Out, error),
	parameter string, variantHandler func(context.Context, *VariantIn) (*VariantOut, error),
) {
	variant := &unrouted{API: api}
	Register(variant, huma.Operation{
		OperationID: op.OperationID + "Variant", Method: op.Method, Path: op.Path, DefaultStatus: op.DefaultStatus, Hidden: true,
	}, variantHandler)

	op.Middlewares = append(op.Middlewares, func(ctx huma.Context, next func(huma.Context)) {
		if url := ctx.URL(); url.RawQuery != "" && url.Query().Has(parameter) {
			next = variant.adapter.serve
		}
		next(ctx)
	})
	Register(api, op, handler)

	path := api.OpenAPI().Paths[op.Path]
	for _, documented := range []*huma.Operation{path.Get, path.Post, path.Put, path.Patch} {
		if documented != nil && documented.Method == op.Method {
			describeVariant(documented, variant.adapter.op, parameter)
		}
	}
}

func describeVariant(op, variant *huma.Operation, parameter string) {
	place := slices.IndexFunc(variant.Parameters, func(p *huma.Param) bool { return p.Name == parameter })
	op.Parameters = append(op.Parameters, variant.Parameters[place])
	allow := func(usual, other map[string]*huma.MediaType) {
		if a, b := usual[echo.MIMEApplicationJSON], other[echo.MIMEApplicationJSON]; a.Schema.Ref != b.Schema.Ref {
			a.Schema = &huma.Schema{AnyOf: []*huma.Schema{a.Schema, b.Schema}}
		}
	}
	if op.RequestBody != nil {
		allow(op.RequestBody.Content, variant.RequestBody.Content)
	}
	status := strconv.Itoa(op.DefaultStatus)
	allow(op.Responses[status].Content, variant.Responses[status].Content)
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

	op    *huma.Operation
	serve func(huma.Context)
}

func (a *keepingAdapter) Handle(op *huma.Operation, serve func(huma.Context)) {
	a.op, a.serve = op, serve
}
