package orchestrator_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/tokens"
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	factslice "github.com/threadkeep/threadkeep/services/fact"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/fact/entities"
	"github.com/threadkeep/threadkeep/services/fact/learning"
	"github.com/threadkeep/threadkeep/services/orchestrator"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/tools"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

const (
	proposalsMetric = "threadkeep_fact_proposals_total"
	jobsMetric      = "threadkeep_model_jobs_total"
	worksAtAlder    = `{"text": "The user works at Alder.", "quote": "I work at Alder", "key": "employer"}`
)

func isExtraction(r modeltest.Request) bool { return strings.Contains(r.System, `{"facts"`) }

func proposing(claims ...string) modeltest.Reply {
	return modeltest.Say(`{"facts": [` + strings.Join(claims, ",") + `]}`)
}

// startWithFacts runs an orchestrator that extracts after every turn, on the real fact store.
func startWithFacts(t *testing.T, talk, extract modeltest.Responder, overrides env) *fixture {
	t.Helper()
	t.Parallel()
	settings := env{"FACT_EXTRACTION_TURNS": "1"}
	maps.Copy(settings, overrides)
	return start(t, func(r modeltest.Request) modeltest.Reply {
		if isExtraction(r) {
			return extract(r)
		}
		return talk(r)
	}, settings, factslice.Module, orchestrator.FactsModule, fx.Provide(
		func(chats *chats.Service) fact.IChatReader { return chats },
		func(facts *learning.Service) domain.IFactGateway { return facts },
		func(facts *learning.Service) domain.IExtractionGateway { return facts },
		func(entities *entities.Service) domain.IEntityGateway { return entities },
	))
}

var noted = modeltest.Script(modeltest.Say("Noted."))

// tell runs a turn, and waits for the extraction that follows it.
func (f *fixture) tell(chatID, text string) client.Turn {
	f.t.Helper()
	before := f.metric(jobsMetric, "extraction")
	turn := f.say(chatID, text)
	f.until("the extraction has ended", func() bool { return f.metric(jobsMetric, "extraction") > before })
	return turn
}

func (f *fixture) consolidate(chatID string) {
	f.t.Helper()
	before := f.metric(jobsMetric, "consolidation")
	require.NoError(f.t, f.Consolidate(f.t.Context(), chatID))
	f.until("the consolidation has ended", func() bool { return f.metric(jobsMetric, "consolidation") > before })
}

func (f *fixture) facts(status client.FactStatus) []client.Fact {
	f.t.Helper()
	facts, err := client.Collect(f.Facts(f.t.Context(), client.FactQuery{Status: status}))
	require.NoError(f.t, err)
	return facts
}

func (f *fixture) extractions() []modeltest.Request {
	return slices.DeleteFunc(f.model.Requests(), func(r modeltest.Request) bool { return !isExtraction(r) })
}

func TestExtractionKeepsWhatTheUserSaidAndDropsTheRest(t *testing.T) {
	f := startWithFacts(t, modeltest.Script(modeltest.Say("You must live in Lisbon, then.")), modeltest.Script(proposing(
		worksAtAlder,
		`{"text": "The user works at Alder", "quote": "work at Alder"}`,
		`{"text": "The user owns a yacht.", "quote": "I own a yacht"}`,
		`{"text": "The user lives in Lisbon.", "quote": "You must live in Lisbon"}`,
		`{"text": "The user lives in Lisbon.", "quote": "I work at Alder"}`,
	)), nil)
	turn := f.tell(f.newChat(), "I work at Alder.")

	facts := f.facts(client.FactAnyStatus)
	require.Len(t, facts, 1)
	require.Equal(t, "The user works at Alder.", facts[0].Text)
	require.Equal(t, []client.Source{{ChatID: turn.ChatID, MessageID: turn.UserMessage.ID}}, facts[0].Sources)
	require.Equal(t, turn.UserMessage.CreatedAt, facts[0].CreatedAt)
	require.InDelta(t, 2, f.metric(proposalsMetric, "unquoted"), 0)
	require.JSONEq(t, `{"stored": 1, "repeated": 1, "unquoted": 2, "unsupported": 1}`, f.traces.of(domain.SpanJob)[0].Output)

	f.consolidate(turn.ChatID)
	require.Len(t, f.extractions(), 1, "nothing is read twice")
}

func TestExtractionSeesKnownFactsAndSupersedesThem(t *testing.T) {
	f := startWithFacts(t, noted, modeltest.Script(
		proposing(worksAtAlder),
		proposing(`{"text": "The user works at Birch.", "quote": "I now work at Birch", "key": "job", "replaces": "F1"}`),
	), nil)
	f.tell(f.newChat(), "I work at Alder")
	f.tell(f.newChat(), "I now work at Birch")

	require.Contains(t, f.extractions()[1].Prompt(), "F1 (fact, key employer): The user works at Alder.")
	history := f.facts(client.FactAnyStatus)
	require.Len(t, history, 2)
	require.Equal(t, "employer", history[0].Key)
	require.Equal(t, history[0].ID, history[1].SupersededBy)
}

func TestGreetingsHeartbeatsAndSystemPromptsNeverReachTheExtractor(t *testing.T) {
	f := startWithFacts(t, noted, modeltest.Script(proposing(worksAtAlder)), nil)
	chatID := f.newChat(
		client.NewMessage{Role: client.RoleSystem, Content: client.Text("I work at Alder")},
		client.NewMessage{Role: client.RoleUser, Kind: client.KindEvent, Content: client.Text("I work at Alder")},
		client.NewMessage{Role: client.RoleUser, Memory: new(false), Content: client.Text("I work at Alder")},
	)
	for _, text := range []string{"Hi there!", "HEARTBEAT_OK", "Thanks, bye"} {
		f.tell(chatID, text)
	}
	require.Empty(t, f.extractions())
	require.Empty(t, f.facts(client.FactAnyStatus))
}

func TestExtractionWaitsForAFewTurnsOrAPause(t *testing.T) {
	t.Parallel()
	t.Run("turns", func(t *testing.T) {
		f := startWithFacts(t, noted, modeltest.Script(proposing()), env{"FACT_EXTRACTION_TURNS": "4", "FACT_EXTRACTION_PAUSE": "1h"})
		chatID := f.newChat(client.UserMessage("An append counts as a turn"))
		f.say(chatID, "First remark")
		f.say(chatID, "Second remark")
		f.tell(chatID, "Third remark")
		require.Len(t, f.extractions(), 1)
		require.Regexp(t, `(?s)append.*First.*Second.*Third`, f.extractions()[0].Prompt())
	})
	t.Run("pause", func(t *testing.T) {
		f := startWithFacts(t, noted, modeltest.Script(proposing(worksAtAlder)), env{"FACT_EXTRACTION_TURNS": "99", "FACT_EXTRACTION_PAUSE": "20ms"})
		f.tell(f.newChat(), "I work at Alder")
		require.Len(t, f.facts(client.FactActive), 1)
	})
}

func TestFactsAreExtractedBeforeHistoryIsCompacted(t *testing.T) {
	f := startWithFacts(t, noted, modeltest.Script(proposing()), env{"FACT_EXTRACTION_TURNS": "99", "FACT_EXTRACTION_PAUSE": "1h"})
	messages, _ := exchanges(20, "Noted.")
	f.say(f.newChat(messages...), "One more")
	f.untilJobsEnd("ok", 1)
	require.True(t, isExtraction(f.model.Requests()[1]))
	require.True(t, isSummary(f.model.Requests()[2]))
}

func TestReviewStoresCandidatesAndOffExtractsNothing(t *testing.T) {
	t.Parallel()
	for mode, candidates := range map[string]int{"review": 1, "off": 0} {
		t.Run(mode, func(t *testing.T) {
			f := startWithFacts(t, noted, modeltest.Script(proposing(worksAtAlder)), env{"FACT_EXTRACTION": mode})
			f.consolidate(f.newChat(client.UserMessage("I work at Alder")))
			require.Len(t, f.extractions(), candidates)
			require.Len(t, f.facts(client.FactCandidate), candidates)
			require.Empty(t, f.facts(client.FactActive))
		})
	}
}

func TestMalformedOutputIsCountedAndItsMessagesAreReadAgain(t *testing.T) {
	f := startWithFacts(t, noted, modeltest.Script(modeltest.Say("Happy to help!"), modeltest.Say(`{"facts": [{`), proposing(worksAtAlder)), nil)
	chatID := f.tell(f.newChat(), "I work at Alder").ChatID
	require.InDelta(t, 2, f.metric(proposalsMetric, "malformed"), 0)
	require.Empty(t, f.facts(client.FactAnyStatus))
	f.tell(chatID, "Anything else?")
	require.Len(t, f.facts(client.FactActive), 1)
}

func TestALongChatIsReadInBoundedPassagesPastOneThatTheModelCannotAnswer(t *testing.T) {
	const window = 3000
	f := startWithFacts(t, noted, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.Prompt(), "poison") {
			return modeltest.Say("No.")
		}
		return proposing(worksAtAlder)
	}, env{"CONTEXT_WINDOW_TOKENS": fmt.Sprint(window)})
	messages := []client.NewMessage{client.UserMessage("poison")}
	for range 40 {
		messages = append(messages, client.UserMessage(strings.Repeat("More about nothing. ", 40)))
	}
	f.consolidate(f.newChat(append(messages, client.UserMessage("I work at Alder"))...))

	f.until("a further job has reached the end", func() bool { return len(f.facts(client.FactActive)) == 1 })
	for _, request := range f.extractions() {
		require.Less(t, tokens.Estimate(request.Prompt())+request.MaxTokens, window)
	}
}

func TestAMessageThatIsDeletedDuringExtractionLeavesNoFact(t *testing.T) {
	deleted := make(chan struct{})
	slow := proposing(worksAtAlder)
	slow.Hold = deleted
	f := startWithFacts(t, noted, modeltest.Script(slow), nil)
	turn := f.say(f.newChat(), "I work at Alder")
	f.until("the extraction has begun", func() bool { return len(f.extractions()) == 1 })
	require.NoError(t, f.DeleteMessage(t.Context(), turn.ChatID, turn.UserMessage.ID))
	close(deleted)
	f.until("the extraction has ended", func() bool { return f.metric(jobsMetric, "extraction") == 1 })
	require.Empty(t, f.facts(client.FactAnyStatus))
}

// obeying is a model that calls the tool that a message names after a "|", and then repeats the result.
func obeying(r modeltest.Request) modeltest.Reply {
	parts := strings.Split(r.Last().Text, "|")
	if len(parts) < 3 {
		return modeltest.Say(r.Last().Text)
	}
	return modeltest.Call(parts[1], parts[2])
}

func TestARetainedFactRestsOnTheUsersMessageAndAForgottenOneStaysForgotten(t *testing.T) {
	f := startWithFacts(t, obeying, modeltest.Script(
		proposing(`{"text": "The user works at Alder.", "quote": "I work at Alder as a buyer"}`),
		proposing(),
	), nil)
	chatID := f.newChat()
	turn := f.tell(chatID, `I work at Alder as a buyer |memory_retain|{"text": "Works at Alder"}|`)
	again := f.tell(chatID, `Where was it? |memory_retain|{"text": "Works at Alder."}|`)
	require.Contains(t, again.Message.Content.Text, `"alreadyKnown":true`)

	facts := f.facts(client.FactAnyStatus)
	require.Len(t, facts, 1)
	require.Equal(t, client.OriginAgent, facts[0].Origin)
	require.Equal(t, []client.Source{{ChatID: chatID, MessageID: turn.UserMessage.ID}}, facts[0].Sources)

	f.tell(chatID, `Forget my job with Alder |memory_forget|{"id": "`+facts[0].ID+`"}|`)
	require.Empty(t, f.facts(client.FactAnyStatus))
	require.Len(t, f.extractions(), 2, "the request to forget is out of memory too")
}

func TestToolsKeepToTheOwnBankAndToChatsWithMemory(t *testing.T) {
	f := startWithFacts(t, obeying, noted, nil)
	call := func(name, arguments string) error {
		_, err := f.CallTool(t.Context(), name, client.ToolCall{AgentID: agent, UserID: "ana", Arguments: json.RawMessage(arguments)})
		return err
	}
	shared, err := f.CreateFact(t.Context(), client.NewFact{Bank: client.BankTenant, Text: "Refunds take a week"})
	require.NoError(t, err)
	refusal(t, call("memory_forget", `{"id": "`+shared.ID+`"}`), http.StatusForbidden, "FORBIDDEN")
	blank := refusal(t, call("memory_retain", `{"text": " "}`), http.StatusUnprocessableEntity, "VALIDATION_FAILED")
	require.Equal(t, "arguments.text must not be blank", blank.Detail)

	private, err := f.CreateChat(t.Context(), client.NewChat{AgentID: agent, UserID: "ana", Memory: new(false)})
	require.NoError(t, err)
	require.Contains(t, f.say(private.ID, `|memory_retain|{"text": "A secret"}|`).Message.Content.Text, "Memory is off")
	require.Equal(t, []client.Fact{shared}, f.facts(client.FactAnyStatus))
}

func TestReflectionCitesOnlyMemoriesThatExist(t *testing.T) {
	f := startWithFacts(t, modeltest.Script(modeltest.Say("She is at Birch [1], and owns a yacht [7]. She is new there [3, 1].")), noted, nil)
	raw, err := f.WithKey("browser").CallTool(t.Context(), "memory_reflect", client.ToolCall{Arguments: json.RawMessage(`{"question": "Where does she work?"}`)})
	require.NoError(t, err)
	var result struct {
		Answer    string
		Citations []tools.Recalled
	}
	require.NoError(t, json.Unmarshal(raw, &result))
	require.Equal(t, "She is at Birch [1], and owns a yacht. She is new there [1].", result.Answer)
	require.Len(t, result.Citations, 1)
	require.Equal(t, remembered.ID, result.Citations[0].ID)
	require.Contains(t, f.lastRequest().Prompt(), "[1] 2024-05-07, user: I now work at Birch.")
	require.Equal(t, "ana", f.memory.searched()[0].UserID)
}
