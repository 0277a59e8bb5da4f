package encoder_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/data/encoder"
	"github.com/threadkeep/threadkeep/test/testenv"
)

func modelFile(t testing.TB, name string) string {
	t.Helper()
	require.NoError(t, embedding.Fetch(t.Context(), embedding.Settings{Model: embedding.MiniLM, HubURL: os.Getenv("HF_ENDPOINT")}))
	dir, err := encoder.Dir("", embedding.MiniLM)
	require.NoError(t, err)
	return filepath.Join(dir, name)
}

func loadTokenizer(t testing.TB) *encoder.Tokenizer {
	t.Helper()
	tokenizer, err := encoder.LoadTokenizer(modelFile(t, "tokenizer.json"))
	require.NoError(t, err)
	return tokenizer
}

// The ids were recorded with Python's tokenizers library, without special tokens. It drops some
// combining marks where SentencePiece composes them, so it was given three of the texts in composed form.
func TestTokensEqualThoseOfHuggingFace(t *testing.T) {
	t.Parallel()
	requireTokens(t, loadTokenizer(t), "testdata/tokens.jsonl")

	require.NoError(t, embedding.Fetch(t.Context(), embedding.Settings{Model: embedding.Multilingual, HubURL: os.Getenv("HF_ENDPOINT")}))
	dir, err := encoder.Dir("", embedding.Multilingual)
	require.NoError(t, err)
	unigram, err := encoder.LoadTokenizer(filepath.Join(dir, "tokenizer.json"))
	require.NoError(t, err)
	requireTokens(t, unigram, "testdata/unigram_tokens.jsonl")
	require.NotContains(t, unigram.Tokens("a </s> b"), unigram.Single(nil).IDs[1])
}

func requireTokens(t *testing.T, tokenizer *encoder.Tokenizer, path string) {
	t.Helper()
	recorded, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NotEmpty(t, recorded)
	for line := range strings.Lines(string(recorded)) {
		var want struct {
			Text string
			IDs  []int64
		}
		require.NoError(t, json.Unmarshal([]byte(line), &want))
		require.Equal(t, want.IDs, tokenizer.Tokens(want.Text), "%q", want.Text)
	}
}

func TestASpecialTokenInATextIsOnlyText(t *testing.T) {
	t.Parallel()
	tokenizer := loadTokenizer(t)
	require.Equal(t, tokenizer.Tokens("[ sep ]"), tokenizer.Tokens("[SEP]"))
}

func TestAnotherKindOfTokenizerIsRefused(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "tokenizer.json")
	require.NoError(t, os.WriteFile(path, []byte(`{"normalizer":{"type":"NFC"},"model":{"vocab":[["<s>",0]]}}`), 0o600))
	_, err := encoder.LoadTokenizer(path)
	require.ErrorContains(t, err, "neither a WordPiece nor a SentencePiece tokenizer")
}

func TestAModelGivesOneRowForEachTokenUntilItIsClosed(t *testing.T) {
	t.Parallel()
	tokenizer := loadTokenizer(t)
	model, err := encoder.Load(testenv.ONNXRuntime(t), modelFile(t, "onnx/model.onnx"))
	require.NoError(t, err)
	pair := tokenizer.Pair(tokenizer.Tokens("who called"), tokenizer.Tokens("my sister did"))

	output, err := model.Run(pair)
	require.NoError(t, err)
	require.Equal(t, 8, output.Rows)
	require.Len(t, output.Row(7), 384)

	require.NoError(t, model.Close())
	_, err = model.Run(pair)
	require.ErrorIs(t, err, encoder.ErrClosed)
}

func TestAFileThatIsNoModelIsNamed(t *testing.T) {
	t.Parallel()
	path := modelFile(t, "tokenizer.json")
	_, err := encoder.Load(testenv.ONNXRuntime(t), path)
	require.ErrorContains(t, err, path)
}

func BenchmarkTokens(b *testing.B) {
	tokenizer := loadTokenizer(b)
	text := strings.Repeat("The deploy failed after upgrading the café's till to v2.14.1. ", 100)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		tokenizer.Tokens(text)
	}
}
