package tokens_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/tokens"
)

func TestDenseScriptsCostMoreThanProse(t *testing.T) {
	t.Parallel()
	require.Zero(t, tokens.Estimate(""))
	require.Equal(t, 3, tokens.Estimate("plain words"))
	require.Equal(t, 8, tokens.Estimate("数据库迁移"))
	require.Equal(t, 3, tokens.Estimate("🙂"))
}

func TestClipKeepsTheLongestPrefixThatFits(t *testing.T) {
	t.Parallel()
	const text = "Plan №7: 我们下周做 the migration 🙂, да?"
	for limit := range tokens.Estimate(text) {
		clipped := tokens.Clip(text, limit)
		require.True(t, strings.HasPrefix(text, clipped))
		require.True(t, utf8.ValidString(clipped))
		require.LessOrEqual(t, tokens.Estimate(clipped), limit)
		_, next := utf8.DecodeRuneInString(text[len(clipped):])
		require.Greater(t, tokens.Estimate(text[:len(clipped)+next]), limit)
	}
	require.Equal(t, text, tokens.Clip(text, tokens.Estimate(text)))
}
