package rank_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// In each case the first item is the right hit, and it wins only with the signal.
func TestEachSignalDecidesItsCase(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		signal rank.Signal
		query  string
		items  []item
	}{
		"an exact identifier beats a look-alike": {rank.Keyword, "ERR_CONN_4012", []item{
			assistant("The log shows ERR_CONN_4012.", 0.6), user("I keep getting ERR_CONN_4013 on login.", 0.7),
		}},
		"the named speaker": {rank.Speaker, "What does Ana paint?", []item{
			user("I paint boats.", 0.5).by("Ana Reis"), user("I paint walls.", 0.55).by("Bo"),
		}},
		"the assistant's words": {rank.Speaker, "Which wine did you recommend?", []item{
			assistant("Rioja is the wine for lamb.", 0.5), user("Port is the wine for cheese.", 0.5),
		}},
		"the user's words": {rank.Speaker, "What is my budget?", []item{
			user("The budget is tight.", 0.5), assistant("A budget always helps.", 0.65),
		}},
		"a relative date": {rank.Date, "What did I cook yesterday?", []item{
			user("I made risotto.", 0.4).aged(1), user("I cook soup.", 0.5).aged(40),
		}},
		"a date that a message speaks of": {rank.Date, "What do I have on tomorrow?", []item{
			user("The vet is on 14 March.", 0.2).aged(30), user("Lunch with Jo tomorrow.", 0.5).aged(200),
		}},
		"the user's words before a story": {rank.Speaker, "Where do I live?", []item{
			user("We bought a flat in Leeds.", 0.4), assistant("I live in Reykjavik.", 0.45),
		}},
		"the newer of two equals": {rank.Date, "Where do I work?", []item{
			user("I work at Birch.", 0.6), user("I work at Alder.", 0.6).aged(200),
		}},
		"a time for a question about when": {rank.Form, "When was the audit?", []item{
			user("The audit was yesterday.", 0.5), user("The audit was dreadful.", 0.55),
		}},
		"an answer beats the question itself": {rank.Form, "Where did I park the car?", []item{
			user("I parked the car on level three.", 0.7), user("Where did I park the car?", 1),
		}},
		"the chat that is on the subject": {rank.WholeChat, "garden colour", []item{
			user("The colour is green.", 0.5).in(1), user("Well.", 0).in(1), user("Right.", 0).in(1), user("Fine.", 0).in(1),
			user("Good.", 0).in(1), user("Garden fence, then, with posts, rails, gates, nails, screws and a hedge.", 0).in(1), user("The colour is brown.", 0.5),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			require.Equal(t, c.items[0].text, search(c.query, c.items)[0])
			require.NotEqual(t, c.items[0].text, search(c.query, c.items, c.signal)[0])
		})
	}
}

func unrelated(n int) []item {
	items := make([]item, n)
	for i := range items {
		items[i] = user(fmt.Sprintf("Note a%d b%d c%d.", i, i, i), 0.1)
	}
	return items
}

func TestAShortAnswerIsFoundThroughItsQuestion(t *testing.T) {
	t.Parallel()
	items := append(unrelated(300), assistant("Did the boiler engineer come?", 0.8).in(1), user("Yes, last Friday.", 0.05).in(1))
	const query = "When did the boiler engineer come?"
	require.Contains(t, search(query, items, rank.WholeChat)[:2], "Yes, last Friday.")
	require.NotContains(t, search(query, items, rank.WholeChat, rank.Neighbours), "Yes, last Friday.")
}

func TestKeywordsFindTheMessageThatHoldsThemBeforeItsNeighbours(t *testing.T) {
	t.Parallel()
	const literal, answer = "Is the greenhouse warm?", "It is 19 degrees. The vents are shut."
	items := append(unrelated(5), assistant(literal, 0.9).in(1), user(answer, 0.4).in(1), user("I am away all week, at my aunt's farm.", 0.1).in(1))
	require.Equal(t, []string{literal, answer}, search("greenhouse warm", items)[:2])
	require.Equal(t, answer, search("How warm is the greenhouse?", items)[0])
}

func TestTheStatementThatChangesAnAnswerComesWithIt(t *testing.T) {
	t.Parallel()
	const update = "We got the keys to the place in Bristol."
	items := append(unrelated(50), user("I live in Leeds.", 0.6).aged(300), user(update, 0.3).aged(100))
	for i := range 20 {
		items = append(items, assistant(fmt.Sprintf("You can see s%d live on t%d.", i, i), 0.3))
	}
	require.Equal(t, []string{"I live in Leeds.", update}, search("Where do I live now?", items)[:2])
	require.NotContains(t, search("Where did I live?", items), update)
}

func TestAShortUpdateIsNotCrowdedOutByLongMessagesThatAreSomewhatClose(t *testing.T) {
	t.Parallel()
	const update = "We got the keys to the place in Bristol. Any advice?"
	items := append(unrelated(200), user("I live in Leeds.", 0.6).aged(300), user(update, 0.25).aged(100))
	for i := range 40 {
		items = append(items, user(rambling(i), 0.3+float32(i)/1000))
	}
	require.Equal(t, []string{"I live in Leeds.", update}, search("Where do I live now?", items)[:2])
}

// rambling is a long message that shares no word with another.
func rambling(n int) string {
	var text strings.Builder
	for word := range 40 {
		fmt.Fprintf(&text, "w%dx%d ", n, word)
	}
	return text.String()
}

func TestARequestBringsTheUsersPreferencesAndALookupDoesNot(t *testing.T) {
	t.Parallel()
	const rule, circumstance = "Always give quantities in grams.", "My oven is broken."
	items := append(unrelated(200), user(rule, 0.25), user(circumstance, 0.3))
	for i := range 20 {
		items = append(items, assistant("Bake a cake. "+rambling(i), 0.5))
	}
	for query, want := range map[string][]string{
		"Suggest a cake to bake.":     {rule, circumstance},
		"How does one bake a cake?":   {rule},
		"Which cake did you suggest?": {},
		"bake cake":                   {},
	} {
		own := slices.DeleteFunc(search(query, items), func(text string) bool { return text != rule && text != circumstance })
		require.ElementsMatch(t, want, own, query)
	}
}

func TestAnAnswerIsFoundThroughAQuestionInOtherWords(t *testing.T) {
	t.Parallel()
	items := append(unrelated(20),
		assistant("Has the heating been mended?", 0.6).in(1), user("Yes, last Friday.", 0.2).in(1),
		assistant("Has the parcel come?", 0.1).in(2), user("Yes, last Monday.", 0.22).in(2))
	found := search("When was the boiler fixed?", items, rank.WholeChat)
	require.Equal(t, []string{"Has the heating been mended?", "Yes, last Friday.", "Yes, last Monday."}, found[:3])
}

func TestASummaryDrawsOnBothSidesUnlessItAsksWhatTheUserSaid(t *testing.T) {
	t.Parallel()
	items := append(unrelated(20), user("The roof leaks.", 0.4), assistant("The roof needs tiles.", 0.55))
	require.Equal(t, "The roof needs tiles.", search("Summarise my roof.", items)[0])
	require.Equal(t, "The roof leaks.", search("Summarise what I said about the roof.", items)[0])
}

func TestTheSubjectOfAnOverviewLeavesOutTheWordsThatAskForIt(t *testing.T) {
	t.Parallel()
	for query, want := range map[string]string{
		"Can you give me a brief summary of the kitchen renovation?": "kitchen renovation?",
		"Give me a timeline of Ana's visa":                           "visa",
		"Give me a summary":                                          "Give me a summary",
		"Where is the order I placed?":                               "Where is the order I placed?",
	} {
		require.Equal(t, want, rank.Parse(query, now).WithSpeakers([]string{"Ana"}).Subject)
	}
}

func TestAQuestionIsIrrelevantIfTheScopeLacksMostOfItsWords(t *testing.T) {
	t.Parallel()
	items := append(unrelated(100), user("I bought a kettle.", 0.35))
	for query, want := range map[string][]string{
		"What did I buy?": {"I bought a kettle."},
		"Which telescope eyepiece did I buy at the astronomy fair?": nil,
	} {
		require.Equal(t, want, searchAbove(0.35, rank.Parse(query, now), items), query)
	}
}

func TestAQuestionInAnotherLanguageIsJudgedByItsMeaning(t *testing.T) {
	t.Parallel()
	items := append(unrelated(600), user("I bought a kettle.", 0.42))
	require.Equal(t, []string{"I bought a kettle."}, searchAbove(0.35, rank.Parse("Welchen Wasserkocher habe ich gekauft?", now), items))
}

func TestACountOfDaysInAMessageIsInTheUsersTimeZone(t *testing.T) {
	t.Parallel()
	// Noon in UTC is already the next day at UTC+13, so a count of days starts a day later there.
	items := []item{user("Lunch with Jo in five days.", 0.2).aged(4), user("The dentist is in four days.", 0.2).aged(4)}
	require.Equal(t, items[1].text, searchAbove(0, rank.Parse("What is on today?", now), items)[0])
	require.Equal(t, items[1].text, searchAbove(0, rank.Parse("What is on today?", now.In(time.FixedZone("", 13*3600))), items)[0])
}

func TestNothingIsRelevantToSmallTalkOrToAnotherSubject(t *testing.T) {
	t.Parallel()
	items := append(unrelated(100), user("Thanks!", 0.2), user("I work at a bakery.", 0.2))
	for query, want := range map[string][]string{"thanks!": nil, "What is the capital of Australia?": nil, "where do I work": {"I work at a bakery."}} {
		require.Equal(t, want, searchAbove(0.35, rank.Parse(query, now), items), query)
	}
}

func TestOnlyAQueryWithNoSubjectResumesTheLastChat(t *testing.T) {
	t.Parallel()
	for query, want := range map[string]bool{
		"Where did we leave off?": true, "我们上次聊到哪了": true,
		"Where did we leave the keys?": false, "Where do we work?": false, "What did we discuss last week?": false,
	} {
		require.Equal(t, want, rank.Parse(query, now).Resumes(), query)
	}
}

func TestMeaningBeatsOneSharedWord(t *testing.T) {
	t.Parallel()
	items := append(unrelated(20), user("My puppy keeps chewing the sofa.", 0.6), user("I ate a hot dog.", 0.2))
	require.Equal(t, "My puppy keeps chewing the sofa.", search("dog damaging furniture", items)[0])
}

func TestTheOriginalOutranksAnyNumberOfEchoes(t *testing.T) {
	t.Parallel()
	const original = "By the way, we adopted a dog in spring and his name is Biscuit, after the cartoon."
	items := append(unrelated(30), user(original, 0.6))
	for turn := range uint64(200) {
		items = append(items,
			user("What is my dog's name?", 1).in(turn+1),
			assistant(fmt.Sprintf("As you told me earlier, your dog's name is Biscuit (%d). Anything else?", turn), 0.8).in(turn+1))
	}
	require.Equal(t, original, search("What is my dog's name?", items)[0])
	require.NotEqual(t, original, search("What is my dog's name?", items, rank.Diversity)[0])
}

func TestAFactDoesNotTakeThePlaceOfTheMessageThatIsEchoed(t *testing.T) {
	t.Parallel()
	const original, echo = "I prefer oolong tea.", "The user prefers oolong tea."
	items := []item{{text: "Prefers oolong tea, the user.", similarity: 0.8, importance: 0.75}, user(original, 0.6)}
	for range 50 {
		items = append(items, user("Remind me of my drink", 0.35).in(1), assistant(echo, 0.8).in(1))
	}
	require.ElementsMatch(t, []string{items[0].text, original}, search("Which tea does the user prefer?", items)[:2])
}

func TestABareAnswerOutranksItsEcho(t *testing.T) {
	t.Parallel()
	items := append(unrelated(20), user("Biscuit. He's a beagle.", 0.3), assistant("Your dog's name is Biscuit. He's a beagle.", 0.7))
	require.Equal(t, "Biscuit. He's a beagle.", search("What is my dog's name?", items)[0])
}

func TestNearDuplicatesDoNotFillTheTopTen(t *testing.T) {
	t.Parallel()
	const cause = "We traced the backup trouble to a full disk."
	items := append(unrelated(30), user(cause, 0.55))
	for night := range 300 {
		items = append(items, user(fmt.Sprintf("Nightly backup job failed, run %d.", night), 0.7+float32(night)/10_000))
	}
	require.Contains(t, search("backup failed", items), cause)
	require.NotContains(t, search("backup failed", items, rank.Diversity), cause)
}

func TestTheMoreImportantOfTwoFactsComesFirst(t *testing.T) {
	t.Parallel()
	items := []item{
		{text: "Allergic to peanuts.", similarity: 0.6, importance: 1},
		{text: "Allergic to pollen.", similarity: 0.6, importance: 0.2},
	}
	require.Equal(t, items[0].text, search("allergic", items)[0])
}

func TestWithoutVectorsOnlyWhatMatchesIsAHit(t *testing.T) {
	t.Parallel()
	items := []item{user("The parcel arrived.", 0), user("It rained.", 0)}
	require.Equal(t, []string{"The parcel arrived."}, search("parcel", items))
	require.Empty(t, search("the of ?!", items))
	require.Empty(t, search("parcel", nil))
}

func TestVectorsAloneRankBySimilarity(t *testing.T) {
	t.Parallel()
	items := []item{assistant("Hm?", 0.9), user("I moved the parcel yesterday.", 0.89).aged(1), user("Parcel.", 0.1), user("Far off.", -0.2)}
	others := slices.DeleteFunc(rank.Signals(), func(s rank.Signal) bool { return s == rank.Vector })
	require.Equal(t, []string{items[0].text, items[1].text, items[2].text, items[3].text}, search("my parcel yesterday", items, others...))
}

func TestTheSubjectLeavesOutTheSpeakersThatAQueryNames(t *testing.T) {
	t.Parallel()
	speakers := []string{"Ana Reis", "Bo", "", "Will", "张伟", "Bo"}
	for query, want := range map[string]string{
		"What is ana's job?":       "What is  job?",
		"Did Bo meet Ana Reis?":    "Did  meet ?",
		"Who bought bananas?":      "Who bought bananas?",
		"Will it rain as it will?": "Will it rain as it will?",
		"What does Will cook?":     "What does  cook?",
		"张伟喜欢什么":                   "喜欢什么",
		"Who is Bo?":               "Who is Bo?",
	} {
		require.Equal(t, want, rank.Parse(query, now).WithSpeakers(speakers).Subject)
	}
}

func TestARerankerReordersHitsButKeepsThemAboveTheRest(t *testing.T) {
	t.Parallel()
	blended := rank.Blend([]float64{3, 2.9, 1}, []float64{-5, 5, 0})
	require.Equal(t, 1, blended[0].Index)
	require.GreaterOrEqual(t, blended[2].Score, 1.0)
	require.Equal(t, []rank.Ranked{{Index: 0, Score: 2}, {Index: 1, Score: 1}}, rank.Blend([]float64{2, 1}, []float64{7, 7}))
}
