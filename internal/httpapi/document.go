package httpapi

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/labstack/echo/v4"
)

const schemasPath = "#/components/schemas/"

// Document returns the OpenAPI description of the controllers' routes, in the form that suits
// generators of clients. Requests are checked against another copy, which stays strict.
func Document(controllers []Controller) *huma.OpenAPI {
	api := newAPI(echo.New())
	for _, controller := range controllers {
		controller.Routes(api)
	}
	document := api.OpenAPI()
	named := document.Components.Schemas.Map()

	for _, name := range slices.Sorted(maps.Keys(named)) {
		for _, field := range named[name].Properties {
			describeDefault(field)
			shareTitled(named, field)
		}
	}
	opened := map[*huma.Schema]bool{}
	for _, operations := range operationsByTag(document) {
		for _, operation := range operations {
			for _, reply := range operation.Responses {
				for _, content := range reply.Content {
					openReply(named, content.Schema, opened)
				}
			}
		}
	}
	return document
}

// describeDefault puts a field's default into words, since openapi-typescript would make the field required.
func describeDefault(field *huma.Schema) {
	if field.Default != nil {
		addSentence(field, fmt.Sprintf("The default is %v.", field.Default))
		field.Default = nil
	}
}

// shareTitled gives a schema that has a title a place among the named ones.
// A generator would otherwise invent a name for each use of it.
func shareTitled(named map[string]*huma.Schema, schema *huma.Schema) {
	if schema.Items != nil {
		shareTitled(named, schema.Items)
	}
	if name := schema.Title; name != "" {
		if named[name] == nil {
			named[name] = new(*schema)
		}
		*schema = huma.Schema{Ref: schemasPath + name}
	}
}

// openReply lets a reply have fields and enum values that a later release adds. A generated client would refuse them.
func openReply(named map[string]*huma.Schema, schema *huma.Schema, opened map[*huma.Schema]bool) {
	if schema == nil || opened[schema] {
		return
	}
	opened[schema] = true
	if allowed, ok := schema.AdditionalProperties.(bool); ok && !allowed {
		schema.AdditionalProperties = nil
	}
	if len(schema.Enum) > 0 {
		addSentence(schema, "Known values: "+listOf(schema.Enum)+".")
		schema.Enum = nil
	}
	values, _ := schema.AdditionalProperties.(*huma.Schema)
	within := []*huma.Schema{named[strings.TrimPrefix(schema.Ref, schemasPath)], schema.Items, values, eventOf(schema)}
	for _, inner := range slices.Concat(within, schema.OneOf, schema.AnyOf, slices.Collect(maps.Values(schema.Properties))) {
		openReply(named, inner, opened)
	}
}

func addSentence(schema *huma.Schema, sentence string) {
	schema.Description = strings.TrimSpace(schema.Description + " " + sentence)
}

func listOf(values []any) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ", ")
}
