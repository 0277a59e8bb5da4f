package orchestrator_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/orchestrator"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

func calls(name string, arguments ...string) (reply modeltest.Reply) {
	for _, one := range arguments {
		reply.Calls = append(reply.Calls, modeltest.ToolCall{Name: name, Arguments: one})
	}
	return reply
}

func extraTool(name string, readOnly bool, run func(context.Context, domain.Invocation) (string, error)) domain.Tool {
	return domain.Tool{ToolSpec: domain.ToolSpec{Name: name, Schema: json.RawMessage(`{"type":"object"}`), ReadOnly: readOnly}, Run: run}
}

// untiring calls a tool for as long as it may, with the arguments made from the round's number.
func untiring(arguments func(round int) string) modeltest.Responder {
	return func(r modeltest.Request) modeltest.Reply {
		if r.ToolsClosed {
			return modeltest.Say("Enough.")
		}
		return modeltest.Call("memory_search", arguments(len(r.ToolResults())))
	}
}

func TestSlipsInArgumentsAreRepairedAndOtherMistakesGoBackToTheModel(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, settings env) {
		round := calls("memory_search", "```json\n{\"query\": \"job\", \"limit\": \"3\"}\n```", `{"query": "jo`, `{"query": "job", "userId": "bob"}`)
		round.Thinking = "Try everything."
		f := start(t, modeltest.Script(round, calls("no such tool!", `{}`), modeltest.Say("Done.")), settings)
		turn := f.say(f.newChat(), "Where do I work?")

		results := f.lastRequest().ToolResults()
		require.Contains(t, results[0], remembered.Text)
		require.Equal(t, []string{
			"Error: arguments must be one JSON object",
			"Error: arguments.userId is not an argument of this tool",
			"Error: No such tool.",
		}, results[1:])
		require.Len(t, f.memory.searched(), 1)
		require.Equal(t, 3, f.memory.searched()[0].Limit)
		require.Equal(t, client.ToolRef{CallID: "call_4", Name: "unknown", Status: "failed"}, turn.Message.Content.ToolRefs[3])
	})
}

func TestCallsThatShareAnIDAreEachAnswered(t *testing.T) {
	t.Parallel()
	round := calls("memory_search", `{"query":"a"}`, `{"query":"b"}`)
	round.Calls[0].ID, round.Calls[1].ID = "same", "same"
	f := start(t, modeltest.Script(round, modeltest.Say("Done.")), nil)
	f.say(f.newChat(), "Hi")
	require.Len(t, f.lastRequest().ToolResults(), 2)
}

func TestToolRoundsAreCapped(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, settings env) {
		settings["MAX_TOOL_ROUNDS"] = "3"
		f := start(t, untiring(func(round int) string { return fmt.Sprintf(`{"query":"try %d"}`, round) }), settings)
		turn := f.say(f.newChat(), "Hi")
		require.Equal(t, "Enough.", turn.Message.Content.Text)
		require.Equal(t, []string{"tool_limit"}, turn.Degraded)
		require.Len(t, f.memory.searched(), 3)
	})
}

func TestAThirdIdenticalCallEndsTheLoop(t *testing.T) {
	t.Parallel()
	f := start(t, untiring(func(round int) string { return `{"query":` + strings.Repeat(" ", round) + `"job"}` }), nil)
	require.Equal(t, []string{"tool_limit"}, f.say(f.newChat(), "Hi").Degraded)
	require.Len(t, f.memory.searched(), 2)
	require.Contains(t, f.lastRequest().Last().Text, "already made this exact call")
}

func TestAModelThatIgnoresTheEndOfToolsFails(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.Script(modeltest.Call("memory_search", `{"query":"job"}`)), nil)
	f.fails(ask(f.newChat(), "Hi"), http.StatusBadGateway, "TOOL_LOOP")
	require.Len(t, f.model.Requests(), 4)
}

func TestReadsRunTogetherAndWritesInOrder(t *testing.T) {
	t.Parallel()
	var together sync.WaitGroup
	together.Add(3)
	var written []string
	tools := orchestrator.ProvideTools(func() []domain.Tool {
		return []domain.Tool{
			extraTool("read", true, func(context.Context, domain.Invocation) (string, error) {
				together.Done()
				together.Wait()
				return "{}", nil
			}),
			extraTool("write", false, func(_ context.Context, call domain.Invocation) (string, error) {
				written = append(written, string(call.Arguments))
				return "{}", nil
			}),
		}
	})
	arguments := []string{`{"n":1}`, `{"n":2}`, `{"n":3}`}
	f := start(t, modeltest.Script(calls("read", arguments...), calls("write", arguments...), modeltest.Say("Done.")), nil, tools)
	f.say(f.newChat(), "Hi")
	require.Equal(t, arguments, written)
}

func TestAToolsInternalErrorOrPanicNeverReachesTheModel(t *testing.T) {
	t.Parallel()
	tools := orchestrator.ProvideTools(func() []domain.Tool {
		return []domain.Tool{extraTool("fragile", true, func(_ context.Context, call domain.Invocation) (string, error) {
			if string(call.Arguments) == "{}" {
				panic("secret")
			}
			return "", errors.New("secret")
		})}
	})
	f := start(t, modeltest.Script(calls("fragile", `{}`, `{"n":1}`), modeltest.Say("Sorry.")), nil, tools)
	f.say(f.newChat(), "Hi")
	masked := "Error: " + apperr.ErrInternal.Message
	require.Equal(t, []string{masked, masked}, f.lastRequest().ToolResults())
}

func TestATurnGoesOnWithoutMemoryAndSaysSo(t *testing.T) {
	t.Parallel()
	f := start(t, modeltest.SearchThenQuote("job"), nil)
	f.memory.err = apperr.ErrUnavailable
	turn := f.say(f.newChat(), "Where do I work?")
	require.Equal(t, []string{"memory"}, turn.Degraded)
	require.EqualValues(t, 1, f.metric("threadkeep_turn_degraded_total", "memory"))
}
