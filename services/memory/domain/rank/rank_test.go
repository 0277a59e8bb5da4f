package rank_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

func TestWordsAndMeaningTogetherBeatEitherAlone(t *testing.T) {
	t.Parallel()
	ranked := rank.Rank(rank.Query{}, rank.Corpus{Vectors: true}, []rank.Candidate{
		{Match: rank.Match{Similarity: 0.7}},
		{Match: rank.Match{Keyword: 4, Similarity: 0.6}},
		{Match: rank.Match{Keyword: 4}},
	}, 1)
	require.Len(t, ranked, 1)
	require.Equal(t, 1, ranked[0].Index)
}
