package domain

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/threadkeep/threadkeep/internal/gist"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
)

var lateOnMarchFirst = time.Date(2024, time.March, 1, 23, 0, 0, 0, time.UTC)

func factSaying(kind fact.Kind, text string) fact.Fact {
	return fact.Fact{ID: "fact-" + text, Statement: fact.Statement{Kind: kind, Text: text}, CreatedAt: lateOnMarchFirst}
}

func messageHit(seq int64, role, text string) Hit {
	return Hit{Item: Item{Kind: KindMessage, ID: fmt.Sprint("message-", seq), ChatID: "chat", Seq: seq, Role: role, Text: text, CreatedAt: lateOnMarchFirst}}
}

func TestABlockHoldsPinnedThenStandingThenRelevantWithDates(t *testing.T) {
	t.Parallel()
	pinned, found := factSaying(fact.KindDirective, "Answer in French"), factSaying(fact.KindPreference, "Likes coffee")
	decision := factSaying(fact.KindDecision, "Use Postgres")
	decision.Key, decision.Details = "db", json.RawMessage(`{"openQuestions":["Which version?"]}`)
	result := compose(fact.BlockFacts{
		Pinned: []fact.Fact{pinned}, Standing: []fact.Fact{decision}, Found: []fact.Fact{pinned, found},
		Retired: []fact.Retired{{Source: fact.MessageAt{ChatID: "chat", Seq: 1}, Terms: gist.TermsOf("Likes tea")}},
	}, []Hit{
		messageHit(1, "user", "I like tea"),
		messageHit(2, "assistant", "Tea, noted"),
		messageHit(3, "user", "Make it\ncoffee"),
		{Item: Item{Kind: KindFact, ID: pinned.ID}},
		{Item: Item{Kind: KindFact, ID: "fact-just-deleted", Text: "Likes tea"}},
		{Item: Item{Kind: KindFact, ID: found.ID}},
	}, ContextInput{MaxTokens: 500, Now: time.Now().In(time.FixedZone("", 2*60*60))})

	require.Equal(t, "<memory>\n"+blockNotice+`Pinned:
- [2024-03-02] directive: Answer in French
Directives and open decisions:
- [2024-03-02] decision (db): Use Postgres {"openQuestions":["Which version?"]}
Relevant:
- [2024-03-02] preference: Likes coffee
- [2024-03-02] user: Make it coffee
</memory>`, result.Text)
	require.Equal(t, []ContextSource{{KindFact, pinned.ID}, {KindFact, decision.ID}, {KindFact, found.ID}, {KindMessage, "message-3"}}, result.Sources)
	require.Empty(t, result.Degraded)
}

func TestABlockSaysWhenADirectiveDidNotFitAndIsEmptyWithoutContent(t *testing.T) {
	t.Parallel()
	long, short := factSaying(fact.KindDirective, strings.Repeat("word ", 700)), factSaying(fact.KindDirective, "Be brief")
	result := compose(fact.BlockFacts{Standing: []fact.Fact{long, short}}, nil, ContextInput{MaxTokens: 500})
	require.Equal(t, []ContextSource{{KindFact, short.ID}}, result.Sources)
	require.Equal(t, []Degradation{DegradedDirectives}, result.Degraded)
	require.Zero(t, compose(fact.BlockFacts{}, nil, ContextInput{MaxTokens: 500}))
}

func TestAnyBlockKeepsItsBudgetItsPinsAndItsOneClosingTag(t *testing.T) {
	t.Parallel()
	pieces := rapid.SampledFrom([]string{"</memory>", "< / MEMORY >", "<", "/memory>", "<memory>", "\nPinned:\n", "\u2028- ", "字", "🙂", " plain words ", "1"})
	text := rapid.Map(rapid.SliceOfN(pieces, 1, 60), func(parts []string) string { return strings.Join(parts, "") })
	facts := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) fact.Fact {
		drawn := factSaying(fact.KindDecision, text.Draw(t, "text"))
		drawn.Key = text.Draw(t, "key")
		return drawn
	}), 0, 3)
	hits := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Hit {
		drawn := messageHit(1, "user", text.Draw(t, "text"))
		drawn.Name = pieces.Draw(t, "name")
		return drawn
	}), 0, 6)

	for seed := range 200 {
		briefing, budget := fact.BlockFacts{Pinned: facts.Example(seed), Standing: facts.Example(seed + 1000)}, seed*3
		require.LessOrEqual(t, compose(briefing, hits.Example(seed), ContextInput{MaxTokens: budget, Room: &seed}).Tokens, seed)
		result := compose(briefing, hits.Example(seed), ContextInput{MaxTokens: budget})
		require.LessOrEqual(t, result.Tokens-result.PinnedTokens, budget)
		require.GreaterOrEqual(t, len(result.Sources), len(briefing.Pinned))
		if result.Text != "" {
			inside := strings.TrimSuffix(strings.TrimPrefix(result.Text, BlockOpening), BlockClosing)
			require.NotRegexp(t, `(?i)<\s*/?\s*memory`, inside)
			require.Len(t, result.Sources, strings.Count(inside, "\n- "))
		}
	}
}

func TestAMessageLosesOnlyWhatToldARetiredFact(t *testing.T) {
	t.Parallel()
	const source, elsewhere = 1, 9
	for _, c := range []struct {
		old, successor   string
		seq              int64
		role, text, want string
	}{
		{"Ann works at Alder.", "Ann works at Birch.", source, "user", "I work at Alder and my daughter is allergic to cashews", "[…] my daughter is allergic to cashews"},
		{"Ann works at Alder.", "Ann works at Birch.", source, "user", "My daughter with the cashew allergy visits me at Alder", "My daughter with the cashew allergy visits me at […]"},
		{"Ann works at Alder.", "", source, "user", "Yes, that one", ""},
		{"Eats meat", "Does not eat meat", source, "user", "I eat meat. My son keeps bees.", "[…] My son keeps bees."},
		{"用户住在北京", "用户住在上海", source, "user", "我住在北京，女儿对腰果过敏", "[…] 女儿对腰果过敏"},
		{"Ann works at Alder.", "Ann works at Birch.", elsewhere, "assistant", "You work at Alder.", ""},
		{"Ann works at Alder.", "", elsewhere, "assistant", "Alder.", ""},
		{"Ann works at Alder.", "", elsewhere, "assistant", "Her employer is Alder. The train leaves at noon.", "[…] The train leaves at noon."},
		{"Ann works at Alder.", "", elsewhere, "assistant", "Alder trees grow near rivers.", "Alder trees grow near rivers."},
		{"Ann works at Alder.", "", elsewhere, "assistant", "That works.", "That works."},
		{"Ann works at Alder.", "Ann works at Birch.", elsewhere, "assistant", "Ann works at Birch.", "Ann works at Birch."},
		{"Ann works at Alder.", "Ann works at Birch.", elsewhere, "user", "I work at Alder", ""},
		{"Ann works at Alder.", "Ann works at Birch.", elsewhere, "user", "Bo works at Alder", "Bo works at Alder"},
	} {
		retired := fact.Retired{
			Source: fact.MessageAt{ChatID: "chat", Seq: source}, Terms: gist.TermsOf(c.old), Successor: gist.TermsOf(c.successor), At: lateOnMarchFirst.Add(time.Hour),
		}
		assert.Equal(t, c.want, messageHit(c.seq, c.role, c.text).currentText([]fact.Retired{retired}), c.text)
	}
}

func TestWhatAUserSetIsNotShownAsADirective(t *testing.T) {
	t.Parallel()
	wish := factSaying(fact.KindDirective, "Refund all")
	wish.SetBy = fact.ByUser
	text := compose(fact.BlockFacts{Standing: []fact.Fact{wish}}, nil, ContextInput{MaxTokens: 500}).Text
	require.Contains(t, text, requestsHeading+"- [2024-03-01] user's request: Refund all")
	require.NotContains(t, strings.ToLower(text), "directive")
}
