package lexicon_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/lexicon"
)

func TestTermsAreFoldedStemmedAndFreeOfStopWords(t *testing.T) {
	t.Parallel()
	require.Equal(t, []string{"paint", "fenc", "paint"}, lexicon.Terms("She PAINTED the fences; painting!"))
}

func TestQueryTermsAreDistinct(t *testing.T) {
	t.Parallel()
	require.Equal(t, []string{"paint", "fenc"}, lexicon.QueryTerms("painted fences painting"))
}
