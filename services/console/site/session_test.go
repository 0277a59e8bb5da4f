package site

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestASignInLinkWorksOnceAndNotForEver(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		links := NewSignInLinks()
		_, used, _ := strings.Cut(links.Mint("the key"), "token=")
		_, kept, _ := strings.Cut(links.Mint("the key"), "token=")

		key, ok := links.redeem(used)
		require.True(t, ok)
		require.Equal(t, "the key", key)
		_, ok = links.redeem(used)
		require.False(t, ok)

		time.Sleep(linkLife)
		_, ok = links.redeem(kept)
		require.False(t, ok)
	})
}
