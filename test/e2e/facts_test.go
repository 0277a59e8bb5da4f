package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

func remember(t *testing.T, tk *client.Client, fact client.NewFact) client.Fact {
	t.Helper()
	fact.AgentID, fact.UserID = agent, user
	created, err := tk.CreateFact(t.Context(), fact)
	require.NoError(t, err)
	return created
}

func factsOf(t require.TestingT, facts func(func(client.Fact, error) bool)) []client.Fact {
	all, err := client.Collect(facts)
	require.NoError(t, err)
	return all
}

// blockFor asks for a block with no floor, so that what it lacks is forgotten and not merely irrelevant.
func blockFor(t *testing.T, tk *client.Client, userID, query string) client.MemoryContext {
	t.Helper()
	block, err := tk.MemoryContext(t.Context(), client.ContextRequest{AgentID: agent, UserID: userID, Query: query, WaitMs: maxWaitMs})
	require.NoError(t, err)
	return block
}

func TestFactsAreStoredFoundAndForgottenWithoutALanguageModel(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	said := say(t, tk, newChat(t, tk), "We drove to the coast on Sunday.")[0]
	remember(t, tk, client.NewFact{Text: "Never promise refunds.", Bank: client.BankTenant, Pinned: true})
	remember(t, tk, client.NewFact{Text: "Write short answers.", Kind: client.KindDirective, Bank: client.BankUser})
	old := remember(t, tk, client.NewFact{Text: "Ann drives a red Volvo.", Key: "car"})
	require.Equal(t, old.ID, bestHit(t, tk, "What car does Ann have?").ID)

	raw, err := tk.CallTool(t.Context(), "memory_retain", client.ToolCall{
		AgentID: agent, UserID: user, Arguments: json.RawMessage(`{"text": "Ann drives a blue Fiat.", "key": "car"}`),
	})
	require.NoError(t, err)
	var retained struct{ ID string }
	require.NoError(t, json.Unmarshal(raw, &retained))
	require.NotContains(t, hitIDs(searchNow(t, tk, "Volvo")), old.ID)
	require.Subset(t, hitIDs(search(t, tk, "What does Ann drive?")), []string{retained.ID, said.ID})

	block := blockFor(t, tk, user, "What does Ann drive?")
	require.Regexp(t, `(?s)^<memory>.*refunds.*short answers.*Fiat.*</memory>$`, block.Text)
	require.Greater(t, block.Tokens, block.PinnedTokens)
	require.Empty(t, block.Degraded)
	require.Len(t, blockFor(t, tk, "bob", "What does Ann drive?").Sources, 1, "Bob shares only the tenant's bank")
	pinned, err := tk.MemoryContext(t.Context(), client.ContextRequest{AgentID: agent, UserID: user, Query: "car", MaxTokens: new(0)})
	require.NoError(t, err)
	require.Equal(t, block.PinnedTokens, pinned.Tokens)

	_, err = tk.CallTool(t.Context(), "memory_reflect", client.ToolCall{AgentID: agent, Arguments: json.RawMessage(`{"question": "Why?"}`)})
	require.Equal(t, "MODEL_NOT_CONFIGURED", client.ErrorCode(err))

	require.NoError(t, tk.ClearMemory(t.Context(), client.Owner{AgentID: agent, UserID: user}))
	require.Len(t, blockFor(t, tk, user, "What does Ann drive?").Sources, 2, "the shared banks stay")
	require.EqualValues(t, 2, awaitIndex(t, tk).Facts)
}

func callTool[Result any](t *testing.T, tk *client.Client, name, arguments string) (result Result) {
	t.Helper()
	raw, err := tk.CallTool(t.Context(), name, client.ToolCall{AgentID: agent, UserID: user, Arguments: json.RawMessage(arguments)})
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(raw, &result))
	return result
}

func TestWhatIsForgottenThroughTheToolsIsNotRecalled(t *testing.T) {
	t.Parallel()
	tk := newTenant(t)
	chat := newChat(t, tk)
	said, err := tk.Append(t.Context(), chat.ID, client.UserMessage("I was diagnosed with depression in March"), client.AssistantMessage("Depression is hard."))
	require.NoError(t, err)
	aside := say(t, tk, newChat(t, tk), "My depression makes the commute to Leeds hard")[0]
	remember(t, tk, client.NewFact{Text: "Commutes to Leeds with depression", Sources: []client.Source{{ChatID: aside.ChatID, MessageID: aside.ID}}})
	awaitIndex(t, tk)

	type forgotten struct {
		Removed     []string
		StillHeldBy []struct{ ID string }
	}
	retained := callTool[struct{ ID string }](t, tk, "memory_retain", `{"text": "The user was diagnosed with depression in March."}`)
	first := callTool[forgotten](t, tk, "memory_forget", `{"id": "`+retained.ID+`"}`)
	require.ElementsMatch(t, []string{retained.ID, said[0].ID, said[1].ID}, first.Removed)
	require.Len(t, first.StillHeldBy, 2)
	require.NotContains(t, hitIDs(searchNow(t, tk, "depression")), said[0].ID)

	second := callTool[forgotten](t, tk, "memory_forget", `{"id": "`+aside.ID+`"}`)
	require.Len(t, second.Removed, 2, "the fact that rested on it goes too")
	require.Empty(t, second.StillHeldBy)
	require.Empty(t, search(t, tk, "depression").Hits)
	require.Empty(t, blockFor(t, tk, user, "depression").Text)
	kept, err := tk.GetMessage(t.Context(), chat.ID, said[0].ID)
	require.NoError(t, err)
	require.Equal(t, said[0].Content, kept.Content)
}

// blockWithoutFloor shows even what barely matches.
func blockWithoutFloor(t *testing.T, tk *client.Client, query string) client.MemoryContext {
	t.Helper()
	block, err := tk.MemoryContext(t.Context(), client.ContextRequest{AgentID: agent, UserID: user, Query: query, WaitMs: maxWaitMs, MinRelevance: new(0.0)})
	require.NoError(t, err)
	return block
}

func TestARetiredFactIsNotRecalledThroughMessagesButTheirRestIs(t *testing.T) {
	t.Parallel()
	for name, retire := range map[string]func(*testing.T, *client.Client, client.Fact){
		"superseded": func(t *testing.T, tk *client.Client, _ client.Fact) {
			remember(t, tk, client.NewFact{Key: "employer", Text: "Ann works at Birch."})
		},
		"deleted": func(t *testing.T, tk *client.Client, fact client.Fact) {
			require.NoError(t, tk.DeleteFact(t.Context(), fact.ID))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const query = "Where does Ann work, and what is her daughter allergic to?"
			tk := newTenant(t)
			said := say(t, tk, newChat(t, tk), "I work at Alder and my daughter is allergic to cashews")[0]
			fact := remember(t, tk, client.NewFact{Key: "employer", Text: "Ann works at Alder.", Sources: []client.Source{{ChatID: said.ChatID, MessageID: said.ID}}})
			asked, err := tk.Append(t.Context(), newChat(t, tk).ID, client.UserMessage("Where do I work?"), client.AssistantMessage("You work at Alder."))
			require.NoError(t, err)
			require.Contains(t, blockWithoutFloor(t, tk, query).Text, "You work at Alder.")

			retire(t, tk, fact)
			block := blockWithoutFloor(t, tk, query).Text
			require.Contains(t, block, "allergic to cashews")
			require.NotContains(t, block, "Alder")
			require.NotContains(t, hitIDs(search(t, tk, query)), asked[1].ID)
		})
	}
}

var (
	drinkStated = regexp.MustCompile(`user: [^\n]*(I (?:now )?prefer (\w+ \w+))`)
	drinkKnown  = regexp.MustCompile(`preference \(drink\): ([^\n]*)`)
)

// eagerModel repeats whatever drink it recalls, and as an extractor proposes
// every drink that is mentioned, again and again.
func eagerModel(r modeltest.Request) modeltest.Reply {
	if !strings.Contains(r.System, `{"facts"`) {
		if known := drinkKnown.FindStringSubmatch(r.Prompt()); known != nil && strings.Contains(r.Last().Text, "Remind me") {
			return modeltest.Say(known[1])
		}
		return modeltest.Say("Noted.")
	}
	claims := []string{`{"text": "Oolong tea is what the user prefers.", "quote": "The user prefers oolong tea"}`}
	for _, stated := range drinkStated.FindAllStringSubmatch(r.Last().Text, -1) {
		claims = append(claims, fmt.Sprintf(`{"text": "The user prefers %s.", "quote": %q, "kind": "preference", "key": "drink"}`, stated[2], stated[1]))
	}
	return modeltest.Say(`{"facts": [` + strings.Join(claims, ",") + `]}`)
}

// learner is a tenant of an installation whose model is eagerModel, in a small window.
type learner struct {
	*client.Client

	t     *testing.T
	model *modeltest.Server
}

func (l learner) turn(chatID, text string) client.Turn {
	l.t.Helper()
	turn, err := l.Turn(l.t.Context(), client.TurnRequest{ChatID: chatID, Message: client.Text(text)})
	require.NoError(l.t, err)
	return turn
}

// promptFor returns what the model reads for a message.
func (l learner) promptFor(chatID, text string) string {
	l.t.Helper()
	awaitIndex(l.t, l.Client)
	l.turn(chatID, text)
	for _, request := range slices.Backward(l.model.Requests()) {
		if len(request.Tools) > 0 && strings.HasSuffix(request.Last().Text, text) {
			return request.Prompt()
		}
	}
	require.FailNow(l.t, "the model never saw the message")
	return ""
}

func (l learner) awaitFact(text string) {
	l.t.Helper()
	require.EventuallyWithT(l.t, func(c *assert.CollectT) {
		facts := factsOf(c, l.Facts(l.t.Context(), client.FactQuery{Key: "drink"}))
		require.Len(c, facts, 1)
		require.Equal(c, text, facts[0].Text)
	}, patience, pollEvery)
}

func TestFactsAreLearnedFromTurns(t *testing.T) {
	t.Parallel()
	model := modeltest.New(t, eagerModel)
	options := []harness.Option{harness.With("CONTEXT_WINDOW_TOKENS", "4000"), harness.With("FACT_EXTRACTION_PAUSE", "200ms")}
	for name, value := range model.Env("openai") {
		options = append(options, harness.With(name, value))
	}
	system := harness.Start(t, options...)

	t.Run("a preference reaches a new chat, is changed, and goes with its source", func(t *testing.T) {
		l := learner{tenantOn(t, system), t, model}
		ask := func() string { return l.promptFor(newChat(t, l.Client).ID, "What shall I drink?") }

		l.turn(newChat(t, l.Client).ID, "I prefer oolong tea.")
		l.awaitFact("The user prefers oolong tea.")
		require.Contains(t, ask(), "The user prefers oolong tea.")

		change := l.turn(newChat(t, l.Client).ID, "I now prefer black coffee.")
		l.awaitFact("The user prefers black coffee.")
		prompt := ask()
		require.Contains(t, prompt, "The user prefers black coffee.")
		require.NotContains(t, prompt, "oolong")

		require.NoError(t, l.DeleteMessage(t.Context(), change.ChatID, change.UserMessage.ID))
		require.NotRegexp(t, "coffee|oolong", ask())
	})

	t.Run("pins that outgrow the window are left out, and the turn says so", func(t *testing.T) {
		l := learner{tenantOn(t, system), t, model}
		remember(t, l.Client, client.NewFact{Text: strings.Repeat("字", 4000), Pinned: true, Bank: client.BankAgent})
		remember(t, l.Client, client.NewFact{Text: "Address the user as Captain.", Pinned: true})
		require.Contains(t, l.turn(newChat(t, l.Client).ID, "Hello").Degraded, "pinned")
		require.Contains(t, l.promptFor(newChat(t, l.Client).ID, "Who am I, then?"), "Captain")
	})

	t.Run("a memory that the assistant repeats fifty times stays one fact, below its original", func(t *testing.T) {
		l := learner{tenantOn(t, system), t, model}
		original := l.turn(newChat(t, l.Client).ID, "I prefer oolong tea.").UserMessage
		l.awaitFact("The user prefers oolong tea.")
		awaitIndex(t, l.Client)
		chatID := newChat(t, l.Client).ID
		for range 50 {
			require.Contains(t, l.turn(chatID, "Remind me of my drink").Message.Content.Text, "oolong")
		}
		found := search(t, l.Client, "Which tea does the user prefer?")
		first := slices.IndexFunc(found.Hits, func(hit client.Hit) bool { return hit.ChatID != "" })
		require.Equal(t, original.ID, found.Hits[first].ID, "%+v", found.Hits)
		facts := factsOf(t, l.Facts(t.Context(), client.FactQuery{Status: client.FactAnyStatus}))
		require.Len(t, facts, 1)
		require.Equal(t, []client.Source{{ChatID: original.ChatID, MessageID: original.ID}}, facts[0].Sources)
	})

	t.Run("a directive pinned in turn 1 is in the prompt of turn 500, and no fact is there twice", func(t *testing.T) {
		l := learner{tenantOn(t, system), t, model}
		chatID := newChat(t, l.Client).ID
		first := l.turn(chatID, "Call me Captain, always.").UserMessage
		remember(t, l.Client, client.NewFact{
			Text: "Address the user as Captain.", Kind: client.KindDirective, Pinned: true,
			Sources: []client.Source{{ChatID: chatID, MessageID: first.ID}},
		})
		for i := 2; i < 500; i++ {
			l.turn(chatID, []string{"As I said, I prefer oolong tea.", fmt.Sprint("Log entry ", i)}[min(i%10, 1)])
		}
		prompt := l.promptFor(chatID, "Log entry 500")
		require.Regexp(t, `Pinned:\n- \[[\d-]+\] directive: Address the user as Captain.`, prompt)
		require.Contains(t, prompt, "<summary>")
		l.awaitFact("The user prefers oolong tea.")
		require.Len(t, factsOf(t, l.Facts(t.Context(), client.FactQuery{Status: client.FactAnyStatus})), 2)
	})
}

func TestNullInAPatchLeavesAFactAsItIs(t *testing.T) {
	t.Parallel()
	system := harness.Shared(t)
	key := system.NewTenant(t).Key
	fact, err := client.New(system.URL, key).CreateFact(t.Context(), client.NewFact{AgentID: agent, Text: "Likes tea.", Pinned: true, Importance: new(0.1)})
	require.NoError(t, err)
	patch := func(body string) string {
		_, reply := system.Send(t, key, http.MethodPatch, "/v1/facts/"+fact.ID, []byte(body))
		return string(reply)
	}
	for _, body := range []string{`{"pinned":null}`, `{"status":null,"pinned":null,"importance":null}`, `{"pinned":true,"importance":null}`} {
		require.Contains(t, patch(body), `"importance":0.1,"pinned":true,"status":"active"`, body)
	}
	require.Contains(t, patch(`{"importance":null}`), `"importance":0.75,"pinned":true`)
}
