package entityid_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/entityid"
)

func TestAnIDHasExactlyOneSpelling(t *testing.T) {
	t.Parallel()
	const chat entityid.Entity = "chat"
	id := chat.New()
	parsed, ok := chat.Parse(id)
	require.True(t, ok)
	require.Equal(t, id, chat.Format(parsed))

	bare := parsed.String()
	for _, other := range []string{"", bare, "message-" + bare, "chat-{" + bare + "}", "chat-" + strings.ReplaceAll(bare, "-", "")} {
		_, ok := chat.Parse(other)
		require.False(t, ok, other)
	}
}
