package llm

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestThinkingInTagsIsLeftOutWhereverTheChunksEnd(t *testing.T) {
	t.Parallel()
	const same = "="
	for written, want := range map[string]string{
		"<think>\nQuail?\n</think>\n\nSeven.":            "Seven.",
		"\n<thinking>Quail?</thinking>Seven.":            "Seven.",
		"[THINK]Quail?[/THINK]Seven.":                    "Seven.",
		"<think></think> <think>Quail?</think>Seven.":    "Seven.",
		"<think>Quail?</think>Write <think>a</think>.":   "Write <think>a</think>.",
		"<think>Quail, and no end":                       "",
		"Quail?\n</think>\n\nSeven.":                     "Seven.",
		"Quail?</think>Seven.":                           "Seven.",
		"</think>Seven.":                                 "Seven.",
		"Write <think>\na\n</think> first.":              same,
		"It ends with </think>, or `</think>` in a doc.": same,
		"```\n</think>\n```":                             same,
		"<th":                                            same,
		"  <table>":                                      same,
	} {
		if want == same {
			want = written
		}
		for size := 1; size <= len(written); size++ {
			var reply replyBuffer
			var shown strings.Builder
			for piece := range slices.Chunk([]byte(written), size) {
				shown.WriteString(reply.add(string(piece)))
			}
			shown.WriteString(reply.end())
			require.Equal(t, want, string(reply.text), written)
			if !reply.untagged {
				require.Equal(t, want, shown.String(), written)
			}
		}
	}
}

func TestAModelKnownToThinkWithoutATagShowsNothingUntilItIsDone(t *testing.T) {
	t.Parallel()
	reply := replyBuffer{closing: closeThink, presumed: true}
	require.Empty(t, reply.add("Quail?"))
	require.Equal(t, "Seven.", reply.add("</think>\nSeven."))

	reply = replyBuffer{closing: closeThink, presumed: true}
	require.Empty(t, reply.add("Seven."))
	require.Equal(t, "Seven.", reply.end())
}
