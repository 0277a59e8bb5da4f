//go:build eval

package embedding_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
)

func TestCachedVectorsOutliveTheProcessAndATornRecord(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("EMBEDDING_CACHE_DIR", dir)
	settings := embedding.Settings{Model: embedding.MiniLMInt8}
	writer := open(t, settings)
	first := embedDocuments(t, writer, "first", "torn")[0]
	files, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	require.NoError(t, os.Truncate(files[0], 2000))
	last := embedDocuments(t, writer, "last")[0]

	// The model refuses a cancelled context, so only the cache can answer.
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	reader := open(t, settings)
	kept, err := reader.EmbedDocuments(cancelled, []string{"last", "first"})
	require.NoError(t, err)
	require.Equal(t, [][]float32{last, first}, kept)
	_, err = reader.EmbedDocuments(cancelled, []string{"torn"})
	require.ErrorIs(t, err, context.Canceled)
}
