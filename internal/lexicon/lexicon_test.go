package lexicon_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

func TestTermsAreFoldedStemmedAndFreeOfStopWords(t *testing.T) {
	t.Parallel()
	require.Equal(t, []string{"paint", "ana", "fenc", "paint"}, lexicon.Terms("She PAINTED Ana’s fences; painting won't do!"))
	require.Equal(t, []string{"paint", "fenc"}, lexicon.QueryTerms("painted fences painting"))
	require.Empty(t, lexicon.QueryTerms("What is it?! ... -- of the"))
}

func TestEveryTermOfAQueryIsFoundInTheTextThatItQuotes(t *testing.T) {
	t.Parallel()
	for query, text := range map[string]string{
		"数据库迁移":             "我们下周做数据库迁移。",
		"猫":                 "我家的猫叫小白",
		"データベース":            "来週ﾃﾞｰﾀﾍﾞｰｽを移行します",
		"데이터베이스":            "다음 주에 데이터베이스를 옮깁니다",
		"집":                 "집에 갑니다",
		"ฐานข้อมูล":         "เราจะย้ายฐานข้อมูลสัปดาห์หน้า",
		"postgres":          "我们用Postgres存数据",
		"creme brulee":      "CRÈME BRÛLÉE",
		"café":              "cafe\u0301",
		"strasse lodz":      "Straße in Łódź",
		"istanbul":          "İSTANBUL",
		"οδυσσευς":          "ΟΔΥΣΣΕΎΣ",
		"книга":             "Я читал эти книги",
		"كتاب":              "قرأت الكِتَاب",
		"किताब":             "मेरी किताब कहाँ है",
		"abc123":            "ＡＢＣ１２３",
		"database":          "data\u00adbase",
		"buy children":      "I bought it for my child",
		"err_conn_4012":     "It failed (ERR_CONN_4012).",
		"4012":              "ERR_CONN_4012",
		"2.14.1":            "Upgrade to v2.14.1.",
		"/var/log/app.log":  "see `/var/log/app.log`, please",
		"app.log":           "/var/log/app.log:12",
		"ana@example.com":   "<Ana@Example.com>",
		"example.com":       "https://example.com/docs",
		"user id":           "call getUserById()",
		"c++":               "I write C++.",
		"1500":              "It cost $1,500.",
		"march 15":          "on March 15th",
		"IT":                "ask IT",
		"🐝":                 "my hobby: 🐝🐝",
		"well known":        "a well-known bug",
		"really impossible": "really...impossible",
	} {
		terms := lexicon.QueryTerms(query)
		require.NotEmpty(t, terms, query)
		require.Subset(t, lexicon.Terms(text), terms, query)
	}
}

func TestALookAlikeLacksATermOfTheQuery(t *testing.T) {
	t.Parallel()
	for query, text := range map[string]string{
		"ERR_CONN_4012":    "ERR_CONN_4013 and ERR_AUTH_4012",
		"v2.14.1":          "v2.1.14 and v2.14.10",
		"/etc/app/db.conf": "/etc/db/app.conf",
		"ana@example.com":  "ana@example.org and bo@example.com",
		"JIRA-1234":        "JIRA-99 has 1234 votes",
		"C++":              "C# and C",
		"काम":              "कम",
		"がっこう":             "かっこう",
	} {
		require.NotSubset(t, lexicon.Terms(text), lexicon.QueryTerms(query), query)
	}
}

func TestAHugeQueryKeepsItsEndsAndItsIdentifiers(t *testing.T) {
	t.Parallel()
	var words []string
	for i := range 1000 {
		words = append(words, fmt.Sprint("w", i))
	}
	terms := lexicon.QueryTerms(strings.Join(slices.Insert(words, 500, "ERR_CONN_4012"), " "))
	require.Len(t, terms, lexicon.MaxQueryTerms)
	require.Subset(t, terms, []string{"w0", "err_conn_4012", "w999"})
}

func TestDigestsTellHowMuchOfEachTextTheOtherHolds(t *testing.T) {
	t.Parallel()
	overlap := func(a, b string) []float64 {
		ofA, ofB := lexicon.DigestOf(a).Overlap(lexicon.DigestOf(b))
		return []float64{ofA, ofB}
	}
	numbers := func(from, to int) (text string) {
		for n := from; n < to; n++ {
			text += fmt.Sprint(n, " ")
		}
		return text
	}
	require.Equal(t, []float64{1, 0.5}, overlap("My dog is Biscuit.", "You said earlier that your dog is Biscuit."))
	require.Equal(t, []float64{0, 0}, overlap("red kite", "blue whale"))
	require.Equal(t, []float64{0, 0}, overlap("", "?"))
	require.InDeltaSlice(t, []float64{1, 1}, overlap(numbers(0, 500), numbers(5, 505)), 0.1)
	require.InDeltaSlice(t, []float64{0, 0}, overlap(numbers(0, 500), numbers(500, 1000)), 0.1)
}

func TestADigestTellsAQuestionFromAStatement(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]bool{
		"Where is v2.1 deployed?":       true,
		"你喜欢什么？":                        true,
		"I moved to Porto. And you?":    false,
		"Guess what? I moved to Porto":  false,
		"See https://example.com/?q=go": false,
	} {
		require.Equal(t, want, lexicon.DigestOf(text).Has(lexicon.OnlyAsks), text)
	}
}

func FuzzAnyTextIsRead(f *testing.F) {
	for _, seed := range []string{"", "a'", "1,000,", "C++ v1.2 a@b", "\xff\u0301ー", "between 31 February 2023 and 0/0/2000", "since 十二月"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		require.NotContains(t, lexicon.Terms(text), "")
		require.LessOrEqual(t, len(lexicon.DigestOf(text)), 65)
		for _, period := range lexicon.Periods(text, time.Date(2024, 3, 13, 10, 0, 0, 0, time.UTC)) {
			require.True(t, period.From.Before(period.To))
		}
	})
}

func BenchmarkReadQuery(b *testing.B) {
	for b.Loop() {
		const query = "Which plan did we agree on with the hosting company last week?"
		lexicon.QueryTerms(query)
		lexicon.Periods(query, time.Now())
	}
}

func TestADigestTellsAPreferenceFromOtherUsesOfItsWords(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]bool{
		"Always answer in French.": true, "Thanks. I'd rather take the train.": true, "I’m allergic to nuts": true, "Use tabs from now on": true,
		"The train is always late.": false, "Which do you prefer?": false, "Never mind.": false,
	} {
		require.Equal(t, want, lexicon.DigestOf(text).Has(lexicon.Prefers), text)
	}
}
