package toolargs

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASchemaIsOfferedAsOneObjectWithEveryBranchsProperties(t *testing.T) {
	t.Parallel()
	for schema, want := range map[string]string{
		`{"type":"object"}`: `{"type":"object","properties":{}}`,
		`{"oneOf":[{"properties":{"by":{"const":"id"},"id":{}},"required":["by","id"]},{"properties":{"by":{"const":"name"}},"required":["by"]}]}`: `
			{"type":"object","properties":{"by":{"anyOf":[{"const":"id"},{"const":"name"}]},"id":{}},"required":["by"]}`,
		`{"type":"object","properties":{"a":{},"b":{}},"anyOf":[{"required":["a"]},{"required":["b"]}]}`: `
			{"type":"object","properties":{"a":{},"b":{}}}`,
		`{"allOf":[{"$ref":"#/$defs/x"}],"$defs":{"x":{"$ref":"#/$defs/x","properties":{"a":{}},"required":["a"]}}}`: `
			{"type":"object","properties":{"a":{}},"required":["a"],"$defs":{"x":{"$ref":"#/$defs/x","properties":{"a":{}},"required":["a"]}}}`,
	} {
		flat := decodeAs[schemaObject](Flatten(json.RawMessage(schema)))
		if schema != `{"type":"object"}` {
			require.Contains(t, decodeAs[string](flat["description"]), `Of":[`)
		}
		delete(flat, "description")
		require.JSONEq(t, want, string(encode(flat)))
	}
}
