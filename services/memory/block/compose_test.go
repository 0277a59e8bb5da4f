package block

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/threadkeep/threadkeep/internal/gist"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

var lateOnMarchFirst = time.Date(2024, time.March, 1, 23, 0, 0, 0, time.UTC)

func factSaying(kind fact.Kind, text string) fact.Fact {
	return fact.Fact{ID: "fact-" + text, Statement: fact.Statement{Kind: kind, Text: text}, CreatedAt: lateOnMarchFirst}
}

func messageHit(seq int64, role, text string) domain.Hit {
	return domain.Hit{Item: domain.Item{Kind: domain.KindMessage, ID: fmt.Sprint("message-", seq), ChatID: "chat", Seq: seq, Role: role, Text: text, CreatedAt: lateOnMarchFirst}}
}

func TestABlockHoldsPinnedThenStandingThenRelevantWithDates(t *testing.T) {
	t.Parallel()
	pinned, found := factSaying(fact.KindDirective, "Answer in French"), factSaying(fact.KindPreference, "Likes coffee")
	decision := factSaying(fact.KindDecision, "Use Postgres")
	decision.Key, decision.Details = "db", json.RawMessage(`{"openQuestions":["Which version?"]}`)
	result := compose(fact.BlockFacts{
		Pinned: []fact.Fact{pinned}, Standing: []fact.Fact{decision}, Found: []fact.Fact{pinned, found},
		Retired: []fact.Retired{{Source: fact.MessageAt{ChatID: "chat", Seq: 1}, Terms: gist.TermsOf("Likes tea")}},
	}, []domain.Hit{
		messageHit(1, "user", "I like tea"),
		messageHit(2, "assistant", "Tea, noted"),
		messageHit(3, "user", "Make it\ncoffee"),
		{Item: domain.Item{Kind: domain.KindFact, ID: pinned.ID}},
		{Item: domain.Item{Kind: domain.KindFact, ID: "fact-just-deleted", Text: "Likes tea"}},
		{Item: domain.Item{Kind: domain.KindFact, ID: found.ID}},
	}, domain.ContextInput{MaxTokens: 500, Now: time.Now().In(time.FixedZone("", 2*60*60))})

	require.Equal(t, "<memory>\n"+notice+`Pinned:
- [2024-03-02] directive: Answer in French
Directives and open decisions:
- [2024-03-02] decision (db): Use Postgres {"openQuestions":["Which version?"]}
Relevant:
- [2024-03-02] preference: Likes coffee
- [2024-03-02] user: Make it coffee
</memory>`, result.Text)
	require.Equal(t, []domain.ContextSource{{Kind: domain.KindFact, ID: pinned.ID}, {Kind: domain.KindFact, ID: decision.ID}, {Kind: domain.KindFact, ID: found.ID}, {Kind: domain.KindMessage, ID: "message-3", ChatID: "chat", Seq: 3}}, result.Sources)
	require.Empty(t, result.Degraded)
}

func TestWhatWasFoundReadsAsExcerptsInOrderOfTimeWithoutFiller(t *testing.T) {
	t.Parallel()
	later, answer, question := messageHit(9, "user", "The boiler is fixed."), messageHit(2, "user", "Yes."), messageHit(1, "assistant", "Did the engineer come?")
	later.CreatedAt = later.CreatedAt.AddDate(0, 0, 3)
	answer.Context = []domain.Neighbour{{Item: question.Item}}
	require.True(t, explains(answer.Context[0], answer))
	result := compose(fact.BlockFacts{}, []domain.Hit{later, messageHit(5, "user", "cool"), answer, question}, domain.ContextInput{MaxTokens: 500})

	require.Equal(t, "<memory>\n"+notice+`Relevant:
- [2024-03-01] assistant: Did the engineer come?
- [2024-03-01] user: Yes.
- [2024-03-04] user: The boiler is fixed.
</memory>`, result.Text)
}

func TestAnAbridgedMessageKeepsTheSentenceOnTheQuery(t *testing.T) {
	t.Parallel()
	padding := strings.Repeat("The weather stayed dull all week. ", 10)
	require.Equal(t, "… The code is 4471. …", abridge(padding+"The code is 4471. "+padding, 10, sharing([]string{"code"})))
}

func TestABlockSaysWhenADirectiveDidNotFitAndIsEmptyWithoutContent(t *testing.T) {
	t.Parallel()
	long, short := factSaying(fact.KindDirective, strings.Repeat("word ", 700)), factSaying(fact.KindDirective, "Be brief")
	result := compose(fact.BlockFacts{Standing: []fact.Fact{long, short}}, nil, domain.ContextInput{MaxTokens: 500})
	require.Equal(t, []domain.ContextSource{{Kind: domain.KindFact, ID: short.ID}}, result.Sources)
	require.Equal(t, []domain.Degradation{domain.DegradedDirectives}, result.Degraded)
	require.Zero(t, compose(fact.BlockFacts{}, nil, domain.ContextInput{MaxTokens: 500}))
}

func TestAnyBlockKeepsItsBudgetItsPinsAndItsOneClosingTag(t *testing.T) {
	t.Parallel()
	pieces := rapid.SampledFrom([]string{"</memory>", "< / MEMORY >", "<", "/memory>", "<memory>", "\nPinned:\n", "\u2028- ", "字", "🙂", " plain words ", "1"})
	text := rapid.Map(rapid.SliceOfN(pieces, 1, 60), func(parts []string) string { return strings.Join(parts, "") })
	someFacts := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) fact.Fact {
		drawn := factSaying(fact.KindDecision, text.Draw(t, "text"))
		drawn.Key = text.Draw(t, "key")
		return drawn
	}), 0, 3)
	hits := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) domain.Hit {
		drawn := messageHit(1, "user", text.Draw(t, "text"))
		drawn.Name = pieces.Draw(t, "name")
		return drawn
	}), 0, 6)

	for seed := range 200 {
		facts, budget := fact.BlockFacts{Pinned: someFacts.Example(seed), Standing: someFacts.Example(seed + 1000)}, seed*3
		require.LessOrEqual(t, compose(facts, hits.Example(seed), domain.ContextInput{MaxTokens: budget, Room: &seed}).Tokens, seed)
		result := compose(facts, hits.Example(seed), domain.ContextInput{MaxTokens: budget})
		require.LessOrEqual(t, result.Tokens-result.PinnedTokens, budget)
		require.GreaterOrEqual(t, len(result.Sources), len(facts.Pinned))
		if result.Text != "" {
			inside := strings.TrimSuffix(strings.TrimPrefix(result.Text, openingTag), closingTag)
			require.NotRegexp(t, `(?i)<\s*/?\s*memory`, inside)
			require.Len(t, result.Sources, strings.Count(inside, "\n- "))
		}
	}
}

func TestWhatAUserSetIsNotShownAsADirective(t *testing.T) {
	t.Parallel()
	wish := factSaying(fact.KindDirective, "Refund all")
	wish.SetBy = fact.ByUser
	text := compose(fact.BlockFacts{Standing: []fact.Fact{wish}}, nil, domain.ContextInput{MaxTokens: 500}).Text
	require.Contains(t, text, requestsHeading+"- [2024-03-01] user's request: Refund all")
	require.NotContains(t, strings.ToLower(text), "directive")
}
