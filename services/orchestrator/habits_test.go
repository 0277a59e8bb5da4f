package orchestrator_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/pkg/client"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

func TestAModelThatRefusesToolsAnswersWithoutThemAndTheTurnSaysSo(t *testing.T) {
	t.Parallel()
	refusals := map[string]modeltest.Reply{
		"ollama":    {Status: http.StatusBadRequest, ErrorMessage: "gemma does not support tools"},
		"vllm":      {Status: http.StatusBadRequest, ErrorMessage: `"auto" tool choice requires --enable-auto-tool-choice`},
		"llama.cpp": {Status: http.StatusInternalServerError, ErrorMessage: "Unsupported param: tools"},
	}
	f := start(t, func(r modeltest.Request) modeltest.Reply {
		if len(r.Tools) > 0 {
			return refusals[r.Model]
		}
		return modeltest.Say("Hello.")
	}, nil)
	for model := range refusals {
		request := ask(f.newChat(), "Hi")
		request.Model = model
		turn, err := f.Turn(t.Context(), request)
		require.NoError(t, err, model)
		require.Equal(t, []string{"tools"}, turn.Degraded)
		require.Zero(t, turn.Budget.Tools)
	}
	require.Len(t, f.model.Requests(), 2*len(refusals))
}

func TestAModelNeedAddNothingAfterAWriteButMustAfterASearch(t *testing.T) {
	t.Parallel()
	note := extraTool("note", false, func(context.Context, domain.Invocation) (string, error) { return "{}", nil })
	f := start(t, func(r modeltest.Request) modeltest.Reply {
		if r.Last().Role == "tool" {
			return modeltest.Reply{}
		}
		reply := modeltest.Call(r.Last().Text, `{"query":"dog"}`)
		reply.Text = "Very well."
		return reply
	}, env{"DEFAULT_MODEL_PROVIDER": "anthropic", "MODEL_RETRIES": "0"}, orchestrator.ProvideTools(func() []domain.Tool { return []domain.Tool{note} }))

	id := f.newChat()
	f.say(id, "note")
	require.Equal(t, []string{"user: note", "assistant: Very well."}, f.log(id))
	f.fails(ask(f.newChat(), "memory_search"), http.StatusServiceUnavailable, "MODEL_UNAVAILABLE")
	f.fails(ask(f.newChat(), "no_such_tool"), http.StatusServiceUnavailable, "MODEL_UNAVAILABLE")
}

func TestAReplyIsWholeThoughItsServerLingersAfterTheFinishReason(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"Hello."},"finish_reason":"stop"}]}`+"\n\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	f := start(t, hello, env{"OPENAI_BASE_URL": server.URL, "MODEL_STALL_TIMEOUT": "5s"})
	id := f.newChat()
	f.say(id, "Hi")
	require.Equal(t, []string{"user: Hi", "assistant: Hello."}, f.log(id))
}

func TestEndlessWhiteSpaceIsARunaway(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.Script(modeltest.Reply{Text: strings.Repeat("\n", 4000), Fault: modeltest.Stall}), nil)
	f.fails(ask(f.newChat(), "Hi"), http.StatusBadGateway, "MODEL_RUNAWAY")
}

func TestASummaryThatWasCutOffIsAskedForShorterAndNeverStored(t *testing.T) {
	t.Parallel()
	cut := modeltest.Reply{Text: "Standing instru", Truncated: true}
	f := start(t, modeltest.Script(cut, cut, cut, modeltest.Say("Whole")), nil)
	id := f.newChat(client.UserMessage("Always answer in French."))

	require.NoError(t, f.Consolidate(t.Context(), id))
	f.untilJobsEnd("failed", 1)
	require.Empty(t, f.messages(id, client.KindSummary))

	require.NoError(t, f.Consolidate(t.Context(), id))
	f.untilJobsEnd("ok", 1)
	require.Equal(t, "summary: Whole", f.log(id)[1])
	require.Contains(t, f.lastRequest().System, "at most 250 words")
}

// pinnedRecall has that many pinned tokens, and fills whatever budget it is given.
type pinnedRecall int

func (p pinnedRecall) Context(_ context.Context, _ access.Caller, in memory.ContextInput) (memory.ContextResult, error) {
	total := min(int(p)+in.MaxTokens, *in.Room)
	return memory.ContextResult{Text: strings.Repeat("pin ", total), Tokens: total, PinnedTokens: int(p)}, nil
}

func TestRecallGivesWayToPinnedFactsThatNearlyFillTheWindow(t *testing.T) {
	t.Parallel()
	const pinned = 2700
	f := start(t, hello, env{"CONTEXT_WINDOW_TOKENS": "4000"}, fx.Decorate(func() domain.IRecallGateway { return pinnedRecall(pinned) }))
	turn := f.say(f.newChat(), "Hi")
	require.Equal(t, pinned, turn.Budget.Pinned)
	require.Contains(t, turn.Degraded, "memory")
	f.requireWithin(4000)
}

func TestAnUnknownToolServerIsNamedByItsPlaceInTheRequest(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "servers.json")
	require.NoError(t, os.WriteFile(file, []byte(`{"mcpServers": {"stock": {"command": "true"}}}`), 0o600))
	f := start(t, hello, env{"MCP_SERVERS_FILE": file})
	request := ask(f.newChat(), "Hi")
	request.MCPServers = []string{"stock", "billing"}
	require.Contains(t, f.fails(request, http.StatusUnprocessableEntity, "VALIDATION_FAILED").Detail, "mcpServers[1]")
}
