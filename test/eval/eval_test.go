package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

// The corpus in testdata is our own, and model-labelled.
func TestSearchFindsTheEvidenceInOurOwnCorpus(t *testing.T) {
	t.Parallel()
	corpora, err := findCorpora("testdata")
	require.NoError(t, err)
	system := harness.Start(t)
	api := client.New(system.URL, system.NewTenant(t).Key)

	var report strings.Builder
	require.NoError(t, evaluate(t.Context(), api, corpora, options{}, &report, io.Discard))
	require.Regexp(t, `household +\| all +\| +23 \|`, report.String())

	outcomes, err := askAll(t.Context(), api, corpora, nil)
	require.NoError(t, err)
	for _, o := range outcomes {
		within := 3
		if o.Category == "exact" || o.Category == "language" {
			within = 1
		}
		assert.InDelta(t, 1, o.recall(within), 0, "%s: %v", o.Question, o.Hits)
	}
	for _, signal := range []string{"keyword", "vector"} {
		without, err := askAll(t.Context(), api, corpora, []string{signal})
		require.NoError(t, err)
		assert.Less(t, summarise(without).mrr, summarise(outcomes).mrr, signal)
	}
}

func TestTheBlockHoldsTheEverydayAnswersAndIsOtherwiseQuiet(t *testing.T) {
	t.Parallel()
	corpora, err := everydayCorpora(nil)
	require.NoError(t, err)
	person := corpora[0]
	system := harness.Start(t)
	api := client.New(system.URL, system.NewTenant(t).Key)
	_, err = index(t.Context(), api, corpora[:1], io.Discard)
	require.NoError(t, err)
	blocks, err := newBlockReader(t.Context(), api, person)
	require.NoError(t, err)

	held := map[string]float64{}
	for _, q := range person.questions {
		held[q.Category] += blocks.held(t.Context(), q, nil)
	}
	assert.GreaterOrEqual(t, held["change"], 8.0, "of 11")
	assert.Equal(t, []float64{2, 1, 1}, []float64{held["date"], held["story"], held["resume"]})
	for _, text := range []string{"thanks!", "What is the capital of Australia?"} {
		assert.InDelta(t, 1, blocks.quiet(t.Context(), text), 0, text)
	}
	require.NoError(t, blocks.err)
}

func TestFiguresAreMeansOverQuestions(t *testing.T) {
	t.Parallel()
	f := summarise([]outcome{
		{Evidence: []string{"b", "f"}, Hits: strings.Split("abcdef", "")},
		{Evidence: []string{"z"}, Hits: []string{"a"}},
	})
	require.Equal(t, figures{questions: 2, recall5: 0.25, recall10: 0.5, hit10: 0.5, mrr: 0.25}, f)
}

func TestABadLineIsNamed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, err := findCorpora(dir)
	require.ErrorContains(t, err, "no folder there has a questions.jsonl")

	require.NoError(t, os.WriteFile(filepath.Join(dir, "questions.jsonl"), nil, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "messages.jsonl"), []byte(strings.Repeat(`{"id": "1", "chat": "a"}`+"\n", 2)), 0o600))
	_, err = findCorpora(dir)
	require.ErrorContains(t, err, "messages.jsonl:2: a message needs a chat and an id of its own")
}
