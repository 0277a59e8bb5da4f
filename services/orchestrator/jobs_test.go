package orchestrator_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

// finished runs a consolidation to its end.
func (f *fixture) finished(of client.NewConsolidation) client.Consolidation {
	f.t.Helper()
	started, err := f.StartConsolidation(f.t.Context(), of)
	require.NoError(f.t, err)
	return f.awaitConsolidation(started.ID)
}

func (f *fixture) awaitConsolidation(id string) (now client.Consolidation) {
	f.t.Helper()
	f.until("the consolidation has ended", func() bool {
		var err error
		now, err = f.Consolidation(f.t.Context(), id)
		require.NoError(f.t, err)
		return now.Status != "pending"
	})
	return now
}

// whenSaid proposes the fact about Alder if the passage has it.
func whenSaid(r modeltest.Request) modeltest.Reply {
	if strings.Contains(r.Last().Text, "I work at Alder") {
		return proposing(worksAtAlder)
	}
	return proposing()
}

func TestAnAppendedChatIsReadAndAnImportedOneOnlyOnRequest(t *testing.T) {
	f := startWithFacts(t, noted, whenSaid, env{"FACT_EXTRACTION_PAUSE": "20ms"})
	f.newChat(client.UserMessage("I work at Alder"), client.AssistantMessage("Good."), client.UserMessage("As a buyer"))
	f.until("the fact is stored", func() bool { return len(f.facts(client.FactActive)) == 1 })

	var export strings.Builder
	require.NoError(t, f.Export(t.Context(), client.Owner{}, &export))
	chatsOnly := regexp.MustCompile(`(?m)^\{"type":"(header|chat|message|end)".*\n`).FindAllString(export.String(), -1)
	rival := *f
	rival.Client = f.WithKey("rival")
	_, err := rival.Import(t.Context(), strings.NewReader(strings.Join(chatsOnly, "")))
	require.NoError(t, err)
	f.tell(f.newChat(), "Hello") // A job for the import would have come before this one.
	require.Len(t, f.extractions(), 1)

	require.Zero(t, rival.finished(client.NewConsolidation{AgentID: agent, UserID: "bo"}).Chats)
	done := rival.finished(client.NewConsolidation{AgentID: agent})
	require.Equal(t, client.Consolidation{ID: done.ID, Status: "done", Chats: 1, Facts: 1, CreatedAt: done.CreatedAt}, done)
	require.Len(t, rival.facts(client.FactActive), 1)
	require.Zero(t, rival.finished(client.NewConsolidation{AgentID: agent}).Chats, "nothing is read twice")

	_, err = f.Consolidation(t.Context(), done.ID)
	refusal(t, err, http.StatusNotFound, "CONSOLIDATION_NOT_FOUND")
	_, err = f.WithKey("browser").Consolidation(t.Context(), f.finished(client.NewConsolidation{AgentID: agent}).ID)
	refusal(t, err, http.StatusNotFound, "CONSOLIDATION_NOT_FOUND")
	_, err = f.StartConsolidation(t.Context(), client.NewConsolidation{})
	refusal(t, err, http.StatusUnprocessableEntity, "VALIDATION_FAILED")
}

func TestAJobThatOneReplicaLeavesIsFinishedByAnother(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.Script(stalled, modeltest.Say("Whole")), nil)
	id := f.newChat(client.UserMessage("Hi"))
	started, err := f.StartConsolidation(t.Context(), client.NewConsolidation{ChatID: id})
	require.NoError(t, err)
	f.untilStreaming(1)
	f.app.RequireStop()

	other := f.replica()
	done := other.awaitConsolidation(started.ID)
	require.Equal(t, client.Consolidation{ID: started.ID, ChatID: id, Status: "done", Chats: 1, Summaries: 1, CreatedAt: started.CreatedAt}, done)
	require.Equal(t, "summary: Whole", other.log(id)[1])
}

func TestAFailedConsolidationSaysWhy(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.Script(modeltest.Reply{Status: http.StatusTooManyRequests, ErrorType: "insufficient_quota"}), nil)
	failed := f.finished(client.NewConsolidation{ChatID: f.newChat(client.UserMessage("Hi"))})
	require.Equal(t, "failed", failed.Status)
	require.Equal(t, 1, failed.FailedChats)
	require.Contains(t, failed.Failure, "no quota is left")
}

func TestATurnInAVeryLongChatSpendsLittleAndAConsolidationReadsTheRest(t *testing.T) {
	f := startWithFacts(t, noted, whenSaid, env{"FACT_EXTRACTION_PAUSE": "1h"})
	id := f.newChat(client.UserMessage("I work at Alder"), client.UserMessage("As a buyer"))
	for range 20 {
		_, err := f.Append(t.Context(), id, slices.Repeat([]client.NewMessage{
			client.UserMessage(strings.Repeat("More about nothing. ", 30)), client.AssistantMessage(strings.Repeat("So it seems. ", 50)),
		}, 50)...)
		require.NoError(t, err)
	}
	f.tell(id, "hi")
	f.until("the compaction has ended", func() bool { return f.metric(jobsMetric, "compaction", "ok") == 1 })
	require.LessOrEqual(t, len(f.model.Requests()), 1+4+3, "the turn, extraction and the summary")
	require.Empty(t, f.say(id, "hi").Degraded)
	require.Empty(t, f.facts(client.FactActive))

	started, err := f.StartConsolidation(t.Context(), client.NewConsolidation{AgentID: agent})
	require.NoError(t, err)
	// Reading 2,000 messages may outlast one wait on a busy machine, so each batch gets its own.
	for now := started; now.Status == "pending"; {
		calls := len(f.model.Requests())
		f.until("the consolidation gets further", func() bool {
			now, err = f.Consolidation(t.Context(), started.ID)
			require.NoError(t, err)
			return now.Status != "pending" || len(f.model.Requests()) > calls
		})
	}
	require.Equal(t, 1, f.awaitConsolidation(started.ID).Facts)
	require.Zero(t, f.finished(client.NewConsolidation{AgentID: agent}).Chats)
}

func TestAPassageThatMeetsTheOutputLimitIsHalvedAndThenLeftToAConsolidation(t *testing.T) {
	var mended atomic.Bool
	f := startWithFacts(t, noted, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.Last().Text, "I work at Alder") && !mended.Load() {
			return modeltest.Reply{Thinking: "On and on.", Truncated: true}
		}
		return whenSaid(r)
	}, env{"FACT_EXTRACTION_PAUSE": "1h"})
	id := f.newChat(client.UserMessage("I work at Alder"), client.UserMessage("As a buyer"))
	for i := range 3 {
		f.tell(id, fmt.Sprint("Remark ", i))
	}
	paid := slices.DeleteFunc(f.extractions(), func(r modeltest.Request) bool { return !strings.Contains(r.Last().Text, "Alder") })
	require.Len(t, paid, 2)

	require.Contains(t, f.finished(client.NewConsolidation{AgentID: agent}).Failure, "output limit")
	mended.Store(true)
	require.Equal(t, 1, f.finished(client.NewConsolidation{AgentID: agent}).Facts)
}

func TestAJobLeavesLessRoomForItsAnswerOnAServerWithASmallWindow(t *testing.T) {
	f := startWithFacts(t, noted, func(r modeltest.Request) modeltest.Reply {
		if r.MaxTokens > 3000 {
			return modeltest.Reply{Status: http.StatusBadRequest, ErrorMessage: "This model's maximum context length is 4096 tokens."}
		}
		return whenSaid(r)
	}, nil)
	f.tell(f.newChat(), "I work at Alder")
	require.Len(t, f.facts(client.FactActive), 1)
}
