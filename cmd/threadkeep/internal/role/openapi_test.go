package role_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/role"
	"github.com/threadkeep/threadkeep/internal/httpapi"
)

// These hold the document to what openapi-generator, openapi-python-client and openapi-typescript can use.

type document struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]schema }
}

type operation struct {
	OperationID string
	RequestBody body
	Responses   map[string]body
}

type body struct {
	Content map[string]struct{ Schema schema }
}

type schema struct {
	Ref                  string `json:"$ref"`
	Type                 json.RawMessage
	Enum, Default        json.RawMessage
	AdditionalProperties json.RawMessage
	Properties           map[string]schema
	Items, ContentSchema *schema
	OneOf, AnyOf         []schema
}

func published(t *testing.T) (api document, operations []operation) {
	t.Helper()
	encoded, err := json.Marshal(httpapi.Document(role.Catalog()))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &api))
	for _, methods := range api.Paths {
		operations = slices.AppendSeq(operations, maps.Values(methods))
	}
	require.NotEmpty(t, operations)
	return api, operations
}

// walk visits a schema and all that is within it.
func (api document) walk(path string, s schema, visit func(path string, s schema)) {
	if name, ok := strings.CutPrefix(s.Ref, "#/components/schemas/"); ok {
		s = api.Components.Schemas[name]
	}
	visit(path, s)
	for name, field := range s.Properties {
		api.walk(path+"."+name, field, visit)
	}
	for _, inner := range []*schema{s.Items, s.ContentSchema} {
		if inner != nil {
			api.walk(path, *inner, visit)
		}
	}
}

func TestAGeneratedClientCanReadEveryReplyOfThisAndLaterReleases(t *testing.T) {
	t.Parallel()
	api, operations := published(t)
	for _, op := range operations {
		for _, reply := range op.Responses {
			if stream, ok := reply.Content[httpapi.EventStreamType]; ok {
				assert.Len(t, reply.Content, 1, "%s: a stream needs an operation of its own", op.OperationID)
				assert.JSONEq(t, `"string"`, string(stream.Schema.Type), op.OperationID)
			}
			if _, ok := reply.Content["application/x-ndjson"]; ok {
				assert.Contains(t, reply.Content, "application/octet-stream", op.OperationID)
			}
			for _, content := range reply.Content {
				api.walk(op.OperationID, content.Schema, func(path string, s schema) {
					assert.Empty(t, s.Enum, "%s refuses a new value", path)
					assert.NotEqual(t, "false", string(s.AdditionalProperties), "%s refuses a new field", path)
					assert.Empty(t, slices.Concat(s.OneOf, s.AnyOf), "%s must be narrowed before it is read", path)
				})
			}
		}
	}
}

func TestAGeneratedClientNeedsNoDefaultAndCannotAskForAStreamThatItWouldReadAsJSON(t *testing.T) {
	t.Parallel()
	api, operations := published(t)
	for _, op := range operations {
		api.walk(op.OperationID, op.RequestBody.Content["application/json"].Schema, func(path string, s schema) {
			assert.Empty(t, s.Default, path)
			assert.NotEqual(t, op.OperationID+".stream", path)
		})
	}
	require.NotEmpty(t, api.Components.Schemas["NewMessage"].Properties["role"].Enum, "a request's enums stay closed")
}
