// Package modelgateway is the conformance suite for model gateways.
package modelgateway

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

// Subject is one gateway speaking one wire protocol.
type Subject struct {
	// Open returns a gateway to a [modeltest.Server]'s URL.
	Open    func(serverURL, apiKey string) domain.IModelGateway
	Profile domain.Profile
	API     modeltest.API
}

// Run checks the contract of [domain.IModelGateway].
func Run(t *testing.T, subject Subject) {
	t.Helper()
	for name, test := range map[string]func(*testing.T, Subject){
		"streams text and reports usage":                     streamsText,
		"carries parallel calls and their results in a loop": loopsTools,
		"passes on malformed arguments as written":           keepsBadArguments,
		"reports a reply cut by the output limit":            reportsLength,
		"classifies refusals and never retries":              classifiesRefusals,
		"classifies a refusal of any shape":                  classifiesForeignRefusals,
		"fails a stream that does not finish":                failsBrokenStreams,
		"ends the request when cancelled":                    stopsWhenCancelled,
		"checks the key without a completion":                checksKey,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, subject)
		})
	}
}

type fixture struct {
	server  *modeltest.Server
	gateway domain.IModelGateway
	profile domain.Profile
}

func (s Subject) script(t *testing.T, replies ...modeltest.Reply) fixture {
	t.Helper()
	server := modeltest.New(t, modeltest.Script(replies...))
	return fixture{server: server, gateway: s.Open(server.URL, modeltest.APIKey), profile: s.Profile}
}

func (f fixture) generate(ctx context.Context, request domain.Request) (domain.Completion, []string, error) {
	var pieces []string
	completion, err := f.gateway.Generate(ctx, f.profile, request, func(delta domain.Delta) {
		text := delta.Text
		if text != "" {
			pieces = append(pieces, text)
		}
	})
	return completion, pieces, err
}

func question() domain.Request {
	request := domain.Ask("Be brief.", "Where do I work?")
	request.MaxOutputTokens = 256
	request.Tools = []domain.ToolSpec{{
		Name: "lookup", Description: "Looks something up.",
		Schema: json.RawMessage(`{"type":"object","properties":{"q":{"type":"string"}},"additionalProperties":false}`),
	}}
	return request
}

func streamsText(t *testing.T, s Subject) {
	f := s.script(t, modeltest.Reply{Text: "At Birch, 数据库 team.", Thinking: "Private."})
	completion, pieces, err := f.generate(t.Context(), question())
	require.NoError(t, err)
	require.Equal(t, []string{"At ", "Birch, ", "数据库 ", "team."}, pieces)
	require.Equal(t, domain.FinishStop, completion.Finish)
	require.Equal(t, domain.Usage{
		InputTokens: modeltest.InputTokens, OutputTokens: modeltest.OutputTokens, CacheReadTokens: modeltest.CachedTokens,
	}, completion.Usage)

	sent := f.server.Requests()[0]
	require.Equal(t, s.API, sent.API)
	require.Equal(t, s.Profile.Name, sent.Model)
	require.Equal(t, "Be brief.", sent.System)
	require.Equal(t, []modeltest.Message{{Role: "user", Text: "Where do I work?"}}, sent.Messages)
	require.Equal(t, 256, sent.MaxTokens)
	require.Contains(t, string(sent.Body), string(question().Tools[0].Schema))
}

func loopsTools(t *testing.T, s Subject) {
	calls := []modeltest.ToolCall{{ID: "a", Name: "lookup", Arguments: `{"q":"job"}`}, {ID: "b", Name: "lookup", Arguments: `{"q":"офис"}`}}
	f := s.script(t, modeltest.Reply{Thinking: "Look twice.", Text: "One moment.", Calls: calls}, modeltest.Say("Birch."))
	request := question()
	first, _, err := f.generate(t.Context(), request)
	require.NoError(t, err)
	require.Equal(t, []domain.ToolCall{domain.ToolCall(calls[0]), domain.ToolCall(calls[1])}, first.Calls)

	step := domain.TextMessage(domain.RoleAssistant, "One moment.")
	step.Native = first.Native
	for _, call := range first.Calls {
		step.Parts = append(step.Parts, domain.Part{Type: domain.PartToolCall, Call: call})
	}
	request.ToolsClosed = true
	request.Messages = append(request.Messages,
		step,
		domain.ResultMessage("a", "Birch", false),
		domain.ResultMessage("b", "Error: down", true),
	)
	_, pieces, err := f.generate(t.Context(), request)
	require.NoError(t, err)
	require.Equal(t, []string{"Birch."}, pieces)
	sent := f.server.Requests()[1]
	require.True(t, sent.ToolsClosed)
	require.Equal(t, modeltest.Message{Role: "assistant", Text: "One moment.", Calls: calls}, sent.Messages[1])
	require.Equal(t, []string{"Birch", "Error: down"}, sent.ToolResults())
}

func keepsBadArguments(t *testing.T, s Subject) {
	completion, _, err := s.script(t, modeltest.Call("lookup", `{"q": "jo`)).generate(t.Context(), question())
	require.NoError(t, err)
	require.Equal(t, `{"q": "jo`, completion.Calls[0].Arguments) //nolint:testifylint // It is cut off on purpose.
}

func reportsLength(t *testing.T, s Subject) {
	completion, _, err := s.script(t, modeltest.Reply{Text: "At", Truncated: true}).generate(t.Context(), question())
	require.NoError(t, err)
	require.Equal(t, domain.FinishLength, completion.Finish)
}

func classifiesRefusals(t *testing.T, s Subject) {
	for _, c := range []struct {
		reply modeltest.Reply
		fault domain.Fault
		wait  time.Duration
	}{
		{modeltest.Reply{Status: 429, RetryAfter: "7"}, domain.FaultTransient, 7 * time.Second},
		{modeltest.Reply{Status: 429, ErrorType: "insufficient_quota"}, domain.FaultRejected, 0},
		{modeltest.Fail(529), domain.FaultTransient, 0},
		{modeltest.Fail(http.StatusServiceUnavailable), domain.FaultTransient, 0},
		{modeltest.Fail(http.StatusNotFound), domain.FaultRejected, 0},
		{modeltest.Reply{Status: 400, ErrorMessage: "cannot read 'my private words'"}, domain.FaultRejected, 0},
		{modeltest.Reply{Status: 400, ErrorMessage: "prompt is too long: 210000 tokens"}, domain.FaultOverflow, 0},
		{modeltest.Reply{Status: 400, ErrorType: "context_length_exceeded"}, domain.FaultOverflow, 0},
	} {
		f := s.script(t, c.reply)
		_, _, err := f.generate(t.Context(), question())
		var failure *domain.ModelError
		require.ErrorAs(t, err, &failure)
		require.Equal(t, c.fault, failure.Fault, c.reply)
		require.Equal(t, c.reply.Status, failure.Status)
		require.Equal(t, c.wait, failure.RetryAfter)
		require.Contains(t, failure.Detail, c.reply.ErrorMessage)
		require.NotContains(t, err.Error(), "private", "the provider's words must stay out of logs")
		require.Len(t, f.server.Requests(), 1)
	}
}

func classifiesForeignRefusals(t *testing.T, s Subject) {
	for _, c := range []struct {
		status int
		body   string
		fault  domain.Fault
	}{
		{429, `{"error":"slow down"}`, domain.FaultTransient},
		{429, "<html>Too Many Requests</html>", domain.FaultTransient},
		{401, "", domain.FaultRejected},
		{404, "404 page not found", domain.FaultRejected},
		{400, `{"object":"error","message":"maximum context length is 4096"}`, domain.FaultOverflow},
		{400, `{"error":"the prompt exceeds the context window"}`, domain.FaultOverflow},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		t.Cleanup(server.Close)
		_, err := s.Open(server.URL, modeltest.APIKey).Generate(t.Context(), s.Profile, question(), func(domain.Delta) {})
		var failure *domain.ModelError
		require.ErrorAs(t, err, &failure)
		require.Equal(t, c.fault, failure.Fault, c.body)
		require.Equal(t, c.status, failure.Status)
		require.Equal(t, 7*time.Second, failure.RetryAfter)
		require.Equal(t, c.body, failure.Detail)
	}
}

func failsBrokenStreams(t *testing.T, s Subject) {
	for _, fault := range []modeltest.Fault{modeltest.Cut, modeltest.Drop, modeltest.ErrorEvent} {
		_, pieces, err := s.script(t, modeltest.Reply{Text: "At Bir", Fault: fault}).generate(t.Context(), question())
		var failure *domain.ModelError
		require.ErrorAs(t, err, &failure)
		require.Equal(t, domain.FaultTransient, failure.Fault)
		require.Equal(t, "At Bir", strings.Join(pieces, ""))
	}
}

func stopsWhenCancelled(t *testing.T, s Subject) {
	f := s.script(t, modeltest.Reply{Text: "At", Fault: modeltest.Stall})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := f.gateway.Generate(ctx, f.profile, question(), func(delta domain.Delta) {
		text := delta.Text
		if text != "" {
			cancel()
		}
	})
	require.ErrorIs(t, err, context.Canceled)
	require.Eventually(t, func() bool { return f.server.Open() == 0 }, time.Minute, 5*time.Millisecond)
}

func checksKey(t *testing.T, s Subject) {
	f := s.script(t, modeltest.Say("unused"))
	require.NoError(t, f.gateway.Check(t.Context()))
	require.ErrorContains(t, s.Open(f.server.URL, "another-key").Check(t.Context()), "check the API key")
	require.Empty(t, f.server.Requests())
}
