package embedding_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/data/encoder"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func open(t testing.TB, settings embedding.Settings) embedding.Embedder {
	t.Helper()
	settings.RuntimeLibrary, settings.HubURL = testenv.ONNXRuntime(t), os.Getenv("HF_ENDPOINT")
	embedder, err := embedding.Open(t.Context(), settings)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, embedder.Close()) })
	return embedder
}

// cachedModel is the folder of MiniLM, downloaded if need be.
func cachedModel(t testing.TB) string {
	t.Helper()
	require.NoError(t, embedding.Fetch(t.Context(), embedding.Settings{Model: embedding.MiniLM, HubURL: os.Getenv("HF_ENDPOINT")}))
	dir, err := encoder.Dir("", embedding.MiniLM)
	require.NoError(t, err)
	return dir
}

func embedQuery(t *testing.T, embedder embedding.Embedder, text string) []float32 {
	t.Helper()
	vector, err := embedder.EmbedQuery(t.Context(), text)
	require.NoError(t, err)
	return vector
}

func embedDocuments(t *testing.T, embedder embedding.Embedder, texts ...string) [][]float32 {
	t.Helper()
	vectors, err := embedder.EmbedDocuments(t.Context(), texts)
	require.NoError(t, err)
	require.Len(t, vectors, len(texts))
	return vectors
}

func dot(a, b []float32) float64 {
	var sum float64
	for i := range a {
		sum += float64(a[i]) * float64(b[i])
	}
	return sum
}

// The numbers were computed from the same weights with NumPy.
func TestTheMultilingualModelMatchesMeaningAcrossLanguages(t *testing.T) {
	t.Parallel()
	embedder := open(t, embedding.Settings{Model: embedding.Multilingual})
	query := embedQuery(t, embedder, "Wo wohnst du jetzt?")
	require.InDeltaSlice(t, []float32{0.08366951, -0.03258526, 0.05417614, -0.01418447}, query[:4], 1e-4)

	vectors := embedDocuments(t, embedder, "你现在住在哪里？", "你喜欢吃什么？", strings.Repeat("длинный текст ", 500))
	require.Greater(t, dot(query, vectors[0]), dot(query, vectors[1])+0.3)
}

// The vectors were recorded with Python's sentence-transformers, from
// sentence-transformers/all-MiniLM-L6-v2.
func TestVectorsAgreeWithSentenceTransformers(t *testing.T) {
	t.Parallel()
	recorded, err := os.ReadFile("testdata/vectors.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, recorded)
	for model, least := range map[string]float64{embedding.MiniLM: 0.9999, embedding.MiniLMInt8: 0.97} {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			embedder := open(t, embedding.Settings{Model: model})
			require.Equal(t, "local/"+model, embedder.Model())
			for line := range strings.Lines(string(recorded)) {
				var want struct {
					Text   string
					Vector []float32
				}
				require.NoError(t, json.Unmarshal([]byte(line), &want))
				got := embedDocuments(t, embedder, want.Text)[0]
				require.InDelta(t, 1, dot(got, got), 1e-5)
				require.GreaterOrEqual(t, dot(got, want.Vector), least, want.Text)
			}
		})
	}
}

func TestAParaphraseIsCloserThanSharedWords(t *testing.T) {
	t.Parallel()
	embedder := open(t, embedding.Settings{})
	query := embedQuery(t, embedder, "my automobile will not start")
	vectors := embedDocuments(t, embedder, "The car's engine is dead.", "My class will not start until autumn.")
	require.Greater(t, dot(query, vectors[0]), dot(query, vectors[1]))

	sample, err := embedder.EmbedQuery(t.Context(), "dimensions")
	require.NoError(t, err)
	dimensions := len(sample)
	require.Len(t, query, dimensions)
}

func TestAVectorDoesNotDependOnTheOtherTexts(t *testing.T) {
	t.Parallel()
	embedder := open(t, embedding.Settings{Threads: 2})
	const text = "The invoice is due on Friday."
	together := embedDocuments(t, embedder, "", text, strings.Repeat("far too long ", 400))
	require.Equal(t, embedDocuments(t, embedder, text)[0], together[1])
}

func TestALongQueryIsReadAtBothEnds(t *testing.T) {
	t.Parallel()
	embedder := open(t, embedding.Settings{})
	filler := strings.Repeat("at main.run(main.go:12)\n", 300)
	query := embedQuery(t, embedder, "panic"+filler+"apples"+filler+"disk full")
	require.Equal(t, query, embedQuery(t, embedder, "panic"+filler+"pears"+filler+"disk full"))
	require.NotEqual(t, query, embedQuery(t, embedder, "panic"+filler+"apples"+filler+"out of memory"))
}

func TestABacklogHoldsUpNeitherAQueryNorAnotherCaller(t *testing.T) {
	t.Parallel()
	embedder := open(t, embedding.Settings{Threads: 1})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	backlog := make(chan error, 1)
	go func() {
		_, err := embedder.EmbedDocuments(ctx, slices.Repeat([]string{strings.Repeat("minutes of work ", 30)}, 20_000))
		backlog <- err
	}()

	for range 3 {
		embedQuery(t, embedder, "a question")
		embedDocuments(t, embedder, "a new message")
	}
	cancel()
	require.ErrorIs(t, <-backlog, context.Canceled)
}

func TestAModelOfOnesOwnIsReadFromAFolderWithItsPromptsAndPooling(t *testing.T) {
	t.Parallel()
	cached, root := cachedModel(t), t.TempDir()
	dir := filepath.Join(root, "acme", "support")
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "1_Pooling"), 0o750))
	require.NoError(t, os.Symlink(filepath.Join(cached, "tokenizer.json"), filepath.Join(dir, "tokenizer.json")))
	require.NoError(t, os.Symlink(filepath.Join(cached, "onnx", "model.onnx"), filepath.Join(dir, "model.onnx")))
	prompts := `{"prompts": {"query": "query: ", "passage": "passage: "}}`
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config_sentence_transformers.json"), []byte(prompts), 0o600))

	own := open(t, embedding.Settings{ModelDir: root, Model: "acme/support"})
	want := embedDocuments(t, open(t, embedding.Settings{Model: embedding.MiniLM}), "query: refunds", "passage: refunds")
	require.Equal(t, want[0], embedQuery(t, own, "refunds"))
	require.Equal(t, want[1], embedDocuments(t, own, "refunds")[0])

	require.NoError(t, os.WriteFile(filepath.Join(dir, "1_Pooling", "config.json"), []byte(`{"pooling_mode_cls_token": true}`), 0o600))
	require.Less(t, dot(want[0], embedQuery(t, open(t, embedding.Settings{Model: dir}), "refunds")), 0.9)
}

func TestAnUnknownModelSaysWhereItsFilesBelong(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	_, err := embedding.Open(t.Context(), embedding.Settings{ModelDir: root, Model: "acme/absent"})
	require.ErrorContains(t, err, "put tokenizer.json and model.onnx in "+filepath.Join(root, "acme", "absent"))
}

func BenchmarkEmbed(b *testing.B) {
	for _, model := range []string{embedding.MiniLM, embedding.MiniLMInt8} {
		embedder := open(b, embedding.Settings{Model: model, Threads: 1})
		for name, text := range map[string]string{
			"question": "Which plan did we agree on for the March launch?",
			"passage":  strings.Repeat("We moved the launch to the second week of March. ", 10),
		} {
			b.Run(filepath.Base(model)+"/"+name, func(b *testing.B) {
				for b.Loop() {
					_, err := embedder.EmbedDocuments(b.Context(), []string{text})
					require.NoError(b, err)
				}
			})
		}
	}
}
