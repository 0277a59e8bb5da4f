package cleantext_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/cleantext"
)

func TestStringReplacesOnlyWhatCannotBeStored(t *testing.T) {
	t.Parallel()
	require.Equal(t, "a\ufffdb\ufffd\ufffd é\r\n😀", cleantext.String("a\x00b\xff\xfe é\r\n😀"))
}

func TestJSONReplacesOnlyWhatCannotBeStored(t *testing.T) {
	t.Parallel()
	for document, want := range map[string]string{
		`"a\u0000b"`:            `"a\ufffdb"`,
		`{"\u0000":["\ud800"]}`: `{"\ufffd":["\ufffd"]}`,
		`"\udc00\ud83d\ude00"`:  `"\ufffd\ud83d\ude00"`,
		`"\ud83d\u0041"`:        `"\ufffd\u0041"`,
		`"\\u0000 \\\u0000"`:    `"\\u0000 \\\ufffd"`,
		"\"caf\xe9\"":           "\"caf\ufffd\"",
		`"cut \u00`:             `"cut \u00`,
		`"cut \`:                `"cut \`,
	} {
		given := []byte(document)
		require.Equal(t, want, string(cleantext.JSON(given)))
		require.Equal(t, document, string(given), "the argument was modified")
	}
}

func FuzzJSONAgreesWithString(f *testing.F) {
	for _, seed := range []string{`a\u0000`, `\ud800\ud800\udc00`, "\xff\\\\u0000", `\uD83D\uDE00`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, literal string) {
		document := []byte(`"` + literal + `"`)
		var before, after string
		if json.Unmarshal(document, &before) != nil {
			return
		}
		require.NoError(t, json.Unmarshal(cleantext.JSON(document), &after))
		require.Equal(t, cleantext.String(before), after)
		require.True(t, utf8.ValidString(after) && !strings.Contains(after, "\x00"))
	})
}
