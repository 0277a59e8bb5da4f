package embedding_test

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/data/encoder"
)

func TestPassagesHoldAllOfTheTextAndFitTheModel(t *testing.T) {
	t.Parallel()
	tokenizer, err := encoder.LoadTokenizer(filepath.Join(cachedModel(t), "tokenizer.json"))
	require.NoError(t, err)
	local := open(t, embedding.Settings{})
	remote := open(t, embedding.Settings{Provider: embedding.ProviderOpenAI})
	part := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"A short sentence. ", "word ", "\n\n", " ", "数据库迁移。", "q7", "ฐานข้อมูล", "데이터 ", "😅", "-", "\u200b",
	}))
	run := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(part.Draw(t, "part"), rapid.IntRange(1, 200).Draw(t, "times"))
	})

	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(run, 0, 5).Draw(t, "runs"), "")
		for embedder, mostTokens := range map[embedding.Embedder]int{local: 128, remote: 510} {
			end := 0
			for _, passage := range embedder.Split(text) {
				require.Empty(t, strings.TrimSpace(text[end:passage.Start]))
				require.Equal(t, text[passage.Start:passage.End], passage.Text)
				require.True(t, passage.Text != "" && utf8.ValidString(passage.Text))
				require.LessOrEqual(t, len(tokenizer.Tokens(passage.Text)), mostTokens)
				require.LessOrEqual(t, len(passage.Text), 4096)
				end = passage.End
			}
			require.Empty(t, strings.TrimSpace(text[end:]))
		}
	})
}

func TestPassagesEndWithASentence(t *testing.T) {
	t.Parallel()
	embedder := open(t, embedding.Settings{})
	for _, sentence := range []string{"We shipped v2.14.1 on Friday, and nothing broke. ", "我们下周做数据库迁移，请提前备份。"} {
		passages := embedder.Split(strings.Repeat(sentence, 40))
		require.Greater(t, len(passages), 3)
		for _, passage := range passages {
			require.True(t, strings.HasSuffix(passage.Text, strings.TrimSpace(sentence)), passage.Text)
		}
	}
}

func TestTheLastLineOfAHugeMessageIsKept(t *testing.T) {
	t.Parallel()
	const last = "The door code is under the mat."
	passages := open(t, embedding.Settings{}).Split(strings.Repeat("Nothing to see on this line.\n", 11_000) + last)
	require.True(t, strings.HasSuffix(passages[len(passages)-1].Text, last))
}
