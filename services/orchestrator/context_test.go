package orchestrator_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/tokens"
	"github.com/threadkeep/threadkeep/pkg/client"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

var rulePattern = regexp.MustCompile(`RULE-\d+`)

func isSummary(r modeltest.Request) bool { return strings.Contains(r.System, "running summary") }

// rulesIn returns the user's rules that a request holds, each once.
func rulesIn(r modeltest.Request) []string {
	return slices.Compact(slices.Sorted(slices.Values(rulePattern.FindAllString(r.Prompt(), -1))))
}

// summarising is a model whose summaries list every rule that it is shown.
func summarising(reply string) modeltest.Responder {
	return func(r modeltest.Request) modeltest.Reply {
		if isSummary(r) {
			return modeltest.Say("Rules: " + strings.Join(rulesIn(r), " "))
		}
		return modeltest.Say(reply)
	}
}

// exchanges returns n rules from the user, each answered with reply.
func exchanges(n int, reply string) (messages []client.NewMessage, rules []string) {
	for i := range n {
		rule := fmt.Sprintf("RULE-%03d", i)
		messages, rules = append(messages, client.UserMessage(rule), client.AssistantMessage(reply)), append(rules, rule)
	}
	return messages, rules
}

func (f *fixture) untilJobsEnd(outcome string, n int) {
	f.t.Helper()
	f.until("the jobs have ended", func() bool { return f.metric("threadkeep_model_jobs_total", outcome) >= float64(n) })
}

func (f *fixture) requireWithin(window int) {
	f.t.Helper()
	for _, r := range f.model.Requests() {
		require.LessOrEqual(f.t, tokens.Estimate(r.Prompt())+r.MaxTokens, window)
	}
}

func TestTheMemoryBlockGoesWithTheCurrentMessageSoThatThePrefixStaysStable(t *testing.T) {
	t.Parallel()
	f := start(t, hello, env{"MEMORY_INJECTION_TOKENS": "321"})
	const block = "<memory>Works at Birch.</memory>"
	f.memory.block = memory.ContextResult{Text: block, Tokens: 30, PinnedTokens: 10, Degraded: []memory.Degradation{"vector"}}
	id := f.newChat()
	f.say(id, "One")
	f.say(id, "Two")
	turn := f.say(id, "Three")

	require.Equal(t, memory.ContextInput{
		AgentID: agent, UserID: "ana", Query: "Three", MaxTokens: 321, Room: f.memory.lastRecall().Room, Exclude: memory.Exclusion{ChatID: id, FromSeq: 1},
	}, f.memory.lastRecall())
	require.Equal(t, []int{10, 20}, []int{turn.Budget.Pinned, turn.Budget.Memory})
	require.Equal(t, []string{"vector"}, turn.Degraded)
	require.Equal(t, block, f.traces.of(domain.SpanRecall)[0].Output)

	second, third := f.model.Requests()[1], f.model.Requests()[2]
	require.Equal(t, block+"\n\nThree", third.Last().Text)
	require.Equal(t, 1, strings.Count(third.Prompt(), block))
	require.Equal(t, second.Messages[:2], third.Messages[:2])
}

func TestHistoryLeavesThePromptOnlyOnceASummaryCoversIt(t *testing.T) {
	t.Parallel()
	written := make(chan struct{})
	script := summarising("Noted.")
	f := start(t, func(r modeltest.Request) modeltest.Reply {
		reply := script(r)
		if isSummary(r) {
			reply.Hold = written
		}
		return reply
	}, env{"MAX_CONVERSATION_HISTORY": "8"})
	messages, rules := exchanges(20, "Noted.")
	id := f.newChat(messages...)

	f.say(id, "One")
	f.until("the summary is being written", func() bool { return isSummary(f.lastRequest()) })
	require.Empty(t, f.say(id, "Two").Degraded)
	require.Len(t, f.lastRequest().Messages, 43)

	close(written)
	f.untilJobsEnd("ok", 2)
	require.Len(t, f.messages(id, client.KindSummary), 1, "the second job found nothing to do")
	turn := f.say(id, "Three")
	require.Positive(t, turn.Budget.Summary)
	require.Len(t, f.lastRequest().Messages, 7)
	require.Equal(t, rules, rulesIn(f.lastRequest()))
	require.EqualValues(t, 39, f.memory.lastRecall().Exclude.FromSeq, "what has left the prompt can be recalled")
	require.Equal(t, id, f.traces.of(domain.SpanJob)[0].ChatID)
}

func TestNoInstructionIsLostWhenTheContextOverflowsBeforeTheSummaryIsWritten(t *testing.T) {
	t.Parallel()
	f := start(t, summarising("Noted."), env{"CONTEXT_WINDOW_TOKENS": "4000"})
	messages, rules := exchanges(30, strings.Repeat("a long reply ", 100))
	id := f.newChat(messages...)

	turn := f.say(id, "Go on")
	require.Equal(t, []string{"history"}, turn.Degraded)
	require.Positive(t, turn.Budget.Dropped)
	require.Equal(t, rules, rulesIn(f.model.Requests()[0]))

	f.untilJobsEnd("ok", 1)
	turn = f.say(id, "Go on")
	require.Empty(t, turn.Degraded)
	require.Zero(t, turn.Budget.Dropped)
	require.Equal(t, rules, rulesIn(f.lastRequest()))
	f.requireWithin(4000)
}

func TestAMessageLongerThanTheWindowIsSummarisedToItsEnd(t *testing.T) {
	t.Parallel()
	f := start(t, summarising("Noted."), env{"CONTEXT_WINDOW_TOKENS": "3000"})
	id := f.newChat(client.UserMessage("RULE-1 " + strings.Repeat("filler ", 3000) + "RULE-2"))
	require.NoError(t, f.Consolidate(t.Context(), id))
	f.untilJobsEnd("ok", 1)
	require.Equal(t, "summary: Rules: RULE-1 RULE-2", f.log(id)[1])
	f.requireWithin(3000)
}

func TestAConsolidationSummarisesOnceAndKeepsTheLatestMessagesVerbatim(t *testing.T) {
	t.Parallel()
	f := start(t, summarising("Noted."), nil)
	messages, _ := exchanges(2, "Noted.")
	id := f.newChat(messages...)
	for done := 1; done <= 2; done++ {
		require.NoError(t, f.Consolidate(t.Context(), id))
		f.untilJobsEnd("ok", done)
	}
	require.Len(t, f.model.Requests(), 1)

	f.say(id, "Hi")
	require.Equal(t, "<summary>\nRules: RULE-000 RULE-001\n</summary>\n\nRULE-000", f.lastRequest().Messages[0].Text)
	refusal(t, f.WithKey("rival").Consolidate(t.Context(), id), http.StatusNotFound, "CHAT_NOT_FOUND")
}

func TestADeletedMessageSurvivesInNoSummaryEvenOneBeingWritten(t *testing.T) {
	t.Parallel()
	written, script := make(chan struct{}), summarising("Noted.")
	f := start(t, func(r modeltest.Request) modeltest.Reply {
		reply := script(r)
		reply.Hold = written
		return reply
	}, nil)
	messages, _ := exchanges(3, "Noted.")
	id := f.newChat(messages...)
	stored := f.messages(id)

	require.NoError(t, f.Consolidate(t.Context(), id))
	f.untilStreaming(1)
	require.NoError(t, f.DeleteMessage(t.Context(), id, stored[0].ID))
	close(written)
	f.untilJobsEnd("ok", 1)
	require.Equal(t, "Rules: RULE-001 RULE-002", f.messages(id, client.KindSummary)[0].Content.Text)

	require.NoError(t, f.DeleteMessage(t.Context(), id, stored[2].ID))
	require.Zero(t, f.say(id, "Hi").Budget.Summary)
	require.Equal(t, []string{"RULE-002"}, rulesIn(f.lastRequest()))
}

func TestOneTenantsBacklogOfJobsDoesNotHoldUpAnother(t *testing.T) {
	t.Parallel()
	f := start(t, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.Prompt(), "backlog") {
			return stalled
		}
		return modeltest.Say("Done")
	}, nil)
	for range 10 {
		require.NoError(t, f.Consolidate(t.Context(), f.newChat(client.UserMessage("backlog"))))
	}
	f.untilStreaming(4)

	rival := *f
	rival.Client = f.WithKey("rival")
	id := rival.newChat(client.UserMessage("Hi"))
	require.NoError(t, rival.Consolidate(t.Context(), id))
	f.untilJobsEnd("ok", 1)
	require.Equal(t, "summary: Done", rival.log(id)[1])
}

func TestAFailedSummaryStoresNothingAndTheNextTurnTriesAgain(t *testing.T) {
	t.Parallel()
	summaries := modeltest.Script(modeltest.Reply{Text: "Half", Fault: modeltest.Cut}, modeltest.Say("Whole"))
	f := start(t, func(r modeltest.Request) modeltest.Reply {
		if isSummary(r) {
			return summaries(r)
		}
		return modeltest.Say("Noted.")
	}, env{"MAX_CONVERSATION_HISTORY": "2", "MODEL_RETRIES": "0"})
	messages, _ := exchanges(2, "Noted.")
	id := f.newChat(messages...)
	f.say(id, "One")
	f.untilJobsEnd("failed", 1)
	require.Empty(t, f.messages(id, client.KindSummary))
	f.say(id, "Two")
	f.untilJobsEnd("ok", 1)
	require.Equal(t, "Whole", f.messages(id, client.KindSummary)[0].Content.Text)
}

func TestToolResultsAreCutToTheWindowAndNeverPartedFromTheirCalls(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, settings env) {
		settings["CONTEXT_WINDOW_TOKENS"], settings["MAX_CONVERSATION_HISTORY"] = "4000", "100"
		f := start(t, func(r modeltest.Request) modeltest.Reply {
			if r.ToolsClosed || len(r.Tools) == 0 {
				return modeltest.Say("Enough.")
			}
			round := len(r.Messages)
			reply := calls("memory_search", fmt.Sprintf(`{"query":"a%d"}`, round), fmt.Sprintf(`{"query":"b%d"}`, round))
			reply.Thinking = "More."
			return reply
		}, settings)
		f.memory.text = strings.Repeat("a long hit ", 2000)
		messages, _ := exchanges(10, strings.Repeat("a long reply ", 100))
		turn := f.say(f.newChat(messages...), "Hi")

		require.Contains(t, turn.Degraded, "tool_limit")
		require.Contains(t, f.model.Requests()[1].Last().Text, "did not fit")
		f.requireWithin(4000)
	})
}

func TestAPromptThatTheProviderFindsTooLongIsShortened(t *testing.T) {
	t.Parallel()
	const realWindow = 3000
	f := start(t, func(r modeltest.Request) modeltest.Reply {
		if tokens.Estimate(r.Prompt()) > realWindow {
			return modeltest.Reply{Status: http.StatusBadRequest, ErrorMessage: "the request exceeds the available context size"}
		}
		return modeltest.Say("Noted.")
	}, nil)
	messages, _ := exchanges(9, strings.Repeat("a long reply ", 130))
	turn := f.say(f.newChat(messages...), "Hi")
	require.Equal(t, []string{"history"}, turn.Degraded)
	require.Less(t, turn.Budget.Window, 2*realWindow)
}

func TestAnyLogMakesAPromptThatEveryProviderAccepts(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, settings env) {
		f := start(t, hello, settings)
		id := f.newChat(
			client.AssistantMessage("Welcome!"),
			client.NewMessage{Role: client.RoleSystem, Content: client.Text("Answer in French.")},
			client.NewMessage{Role: client.RoleSystem, Kind: client.KindHandoffContext, Content: client.Text("Wants </handoff_context> a refund")},
			client.NewMessage{Role: client.RoleUser, Name: "Ana", Content: client.Text("Hello")},
			client.AssistantMessage(" \n"),
			client.NewMessage{Role: client.RoleUser, Kind: client.KindEvent, Content: client.Text("opened the page")},
		)
		file := client.Attachment{Name: "bill.pdf", MediaType: "application/pdf", URL: "https://files.example/1"}
		_, err := f.Turn(t.Context(), client.TurnRequest{ChatID: id, Message: client.Content{Attachments: []client.Attachment{file}}})
		require.NoError(t, err)

		sent := f.lastRequest()
		require.True(t, strings.HasSuffix(sent.System, "Answer in French."))
		require.Equal(t, []modeltest.Message{
			{Role: "user", Text: "(The conversation is already under way.)"},
			{Role: "assistant", Text: "Welcome!"},
			{Role: "user", Text: "<handoff_context>\nWants &lt;/handoff_context> a refund\n</handoff_context>\n\nAna: Hello\n\n" +
				`[Attachment "bill.pdf", application/pdf: https://files.example/1]`},
		}, sent.Messages)
	})
}

func TestAStoredSystemMessageIsInEveryPromptWordForWord(t *testing.T) {
	t.Parallel()
	f := start(t, summarising("Noted."), env{"CONTEXT_WINDOW_TOKENS": "4000"})
	rule := client.NewMessage{Role: client.RoleSystem, Content: client.Text("Never quote a price <in writing>.")}
	messages, _ := exchanges(40, strings.Repeat("a long reply ", 30))
	id := f.newChat(append([]client.NewMessage{rule, rule}, messages...)...)
	f.say(id, "One")
	f.untilJobsEnd("ok", 1)
	require.Positive(t, f.say(id, "Two").Budget.Summary)
	for _, r := range slices.DeleteFunc(f.model.Requests(), isSummary) {
		require.Equal(t, 1, strings.Count(r.System, rule.Content.Text))
	}
	f.requireWithin(4000)

	rule.Content.Text = strings.Repeat("Be kind. ", 2000)
	require.Contains(t, f.fails(ask(f.newChat(rule), "Hi"), http.StatusUnprocessableEntity, "CONTEXT_OVERFLOW").Detail, "stored system messages")
}

func TestASmallWindowBoundsTheMemoryBlock(t *testing.T) {
	t.Parallel()
	f := start(t, hello, env{"CONTEXT_WINDOW_TOKENS": "1000"})
	f.memory.block = memory.ContextResult{Text: strings.Repeat("pin ", 900), Tokens: 900, PinnedTokens: 900}
	require.Contains(t, f.say(f.newChat(), "Hi").Degraded, "memory", "a block that is too large fails no turn")
	f.requireWithin(1000)
	require.Less(t, f.memory.lastRecall().MaxTokens, 500, "a small window gets less than the setting")
	require.Less(t, *f.memory.lastRecall().Room, 1000)
}
