package scrub_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/scrub"
)

func TestJSONLosesItsCredentialsAndNothingElse(t *testing.T) {
	t.Parallel()
	for document, want := range map[string]string{
		`{"z": 1.50, "a": [true, null, {}, []], "html": "<b>\"é\"\n"}`: `{"z":1.50,"a":[true,null,{},[]],"html":"<b>\"é\"\n"}`,
		`{"db": {"password": "Tr0ub4dor\"x3"}, "user": "ann"}`:         `{"db":{"password":"` + scrub.Redacted + `"},"user":"ann"}`,
		`{"files": ["see postgres://app:s3cr3tPw9@db/x"]}`:             `{"files":["see postgres://app:` + scrub.Redacted + `@db/x"]}`,
	} {
		got, err := scrub.JSON([]byte(document))
		require.NoError(t, err)
		require.Equal(t, want, string(got))
		again, err := scrub.JSON(got)
		require.NoError(t, err)
		require.Equal(t, want, string(again))
	}
	_, err := scrub.JSON([]byte(`{"a": [1,`))
	require.Error(t, err)
}
