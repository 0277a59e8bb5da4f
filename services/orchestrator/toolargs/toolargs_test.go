package toolargs_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/orchestrator/toolargs"
)

func searchSchema(t testing.TB) *toolargs.Schema {
	t.Helper()
	schema, err := toolargs.Compile(json.RawMessage(`{
		"type": "object", "required": ["query"], "additionalProperties": false,
		"properties": {
			"query": {"type": "string"},
			"id":    {"type": "integer"},
			"limit": {"type": "integer", "maximum": 50},
			"exact": {"type": "boolean"},
			"kinds": {"type": "array", "items": {"type": "string", "enum": ["message", "fact"]}}
		}}`))
	require.NoError(t, err)
	return schema
}

func TestSmallSlipsAreRepaired(t *testing.T) {
	t.Parallel()
	for written, want := range map[string]string{
		"```json\n{\"query\": \"a\"}\n```":       `{"query":"a"}`,
		`{"query": "a", "limit": "5"}`:           `{"limit":5,"query":"a"}`,
		`{"query": "a", "limit": 5.0}`:           `{"limit":5,"query":"a"}`,
		`{"query": "a", "limit": null}`:          `{"query":"a"}`,
		`{"query": "a", "exact": "true"}`:        `{"exact":true,"query":"a"}`,
		`{"query": "a", "kinds": "fact"}`:        `{"kinds":["fact"],"query":"a"}`,
		`{"query": "a", "kinds": "[\"fact\"]"}`:  `{"kinds":["fact"],"query":"a"}`,
		`{"query": "a,}", "kinds": ["fact",],}`:  `{"kinds":["fact"],"query":"a,}"}`,
		`"{\"query\": \"a\"}"`:                   `{"query":"a"}`,
		`{"query": 2024}`:                        `{"query":"2024"}`,
		`{"query": "7", "id": 9007199254740993}`: `{"id":9007199254740993,"query":"7"}`,
	} {
		got, err := searchSchema(t).Repair(written)
		require.NoError(t, err, written)
		require.Equal(t, want, string(got), written)
	}
}

func TestOtherMistakesNameTheArgument(t *testing.T) {
	t.Parallel()
	for written, argument := range map[string]string{
		`{"query": "a`:                      "",
		`["a"]`:                             "",
		`{"query": "a"}{"query": "b"}`:      "",
		``:                                  "query",
		`{"query": null}`:                   "query",
		`{"query": "a", "limit": "many"}`:   "limit",
		`{"query": "a", "limit": 51}`:       "limit",
		`{"query": "a", "limit": 1.5}`:      "limit",
		`{"query": "a", "kinds": ["note"]}`: "kinds",
		`{"query": "a", "userId": "bob"}`:   "userId",
	} {
		_, err := searchSchema(t).Repair(written)
		var invalid *toolargs.Error
		require.ErrorAs(t, err, &invalid, written)
		require.Equal(t, argument, invalid.Argument, written)
	}
}

func FuzzRepairingTwiceChangesNothing(f *testing.F) {
	f.Add("```{\"query\": 1, \"kinds\": \"fact\",}```")
	f.Add(`{"query": ",]", "limit": "1e1"}`)
	schema := searchSchema(f)
	f.Fuzz(func(t *testing.T, written string) {
		once, err := schema.Repair(written)
		if err != nil {
			require.ErrorAs(t, err, new(*toolargs.Error))
			return
		}
		twice, err := schema.Repair(string(once))
		require.NoError(t, err)
		require.Equal(t, string(once), string(twice))
	})
}
