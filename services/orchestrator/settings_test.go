package orchestrator_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/orchestrator"
	"github.com/threadkeep/threadkeep/services/orchestrator/llm"
	"github.com/threadkeep/threadkeep/test/modeltest"
)

func writeProfiles(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "models.json")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestEachModelOfAChainIsAskedAsItsProfileSays(t *testing.T) {
	t.Parallel()
	f := start(t, withSpare(modeltest.Fail(http.StatusNotFound)), env{
		"FALLBACK_MODELS": "anthropic/large, openai/spare",
		"MODEL_PROFILES_FILE": writeProfiles(t, `{"models": {
			"openai/scripted": {"api": "responses", "reasoningEffort": "low", "maxOutputTokens": 20000},
			"openai/spare":    {"contextTokens": 2048, "maxOutputTokens": 300, "tools": false}
		}}`),
	})
	turn := f.say(f.newChat(), "Hi")
	require.Equal(t, []string{"fallback", "tools"}, turn.Degraded)
	require.Equal(t, 2048, turn.Budget.Window)
	require.Zero(t, turn.Budget.Tools)

	sent := f.model.Requests()
	require.Equal(t, []modeltest.API{modeltest.Responses, modeltest.Anthropic, modeltest.Chat}, []modeltest.API{sent[0].API, sent[1].API, sent[2].API})
	require.Equal(t, []int{20000, 8192, 300}, []int{sent[0].MaxTokens, sent[1].MaxTokens, sent[2].MaxTokens})
	require.Contains(t, string(sent[0].Body), `"effort":"low"`)
	require.Contains(t, string(sent[0].Body), `"store":false`)
	require.Empty(t, sent[2].Tools)
}

func TestAllProblemsOfTheSettingsAreListedAtOnce(t *testing.T) {
	t.Parallel()
	_, err := settings.Load[orchestrator.Settings](settings.Environment{
		"DEFAULT_MODEL_PROVIDER": "acme",
		"FALLBACK_MODELS":        "bare,anthropic/claude-opus-5",
		"OPENAI_BASE_URL":        "localhost:11434",
		"CONTEXT_WINDOW_TOKENS":  "10",
		"MODEL_PROFILES_FILE":    writeProfiles(t, `{"models": {"llama3": {}, "openai/a": {"api": "v2"}, "anthropic/b": {"api": "chat"}}}`),
	})
	for _, problem := range []string{
		"DEFAULT_MODEL_PROVIDER must", "FALLBACK_MODELS must", "needs ANTHROPIC_API_KEY", "OPENAI_BASE_URL must",
		"CONTEXT_WINDOW_TOKENS must", `"llama3" must be named`, `"openai/a" needs an api`, `"anthropic/b" cannot have api`,
	} {
		require.ErrorContains(t, err, problem)
	}

	_, err = settings.Load[orchestrator.Settings](settings.Environment{
		"MODEL_PROFILES_FILE": writeProfiles(t, `{"models": {"openai/a": {"contextLength": 4096}}}`),
	})
	require.ErrorContains(t, err, `unknown field "contextLength"`)
}

func TestTheDefaultModelFollowsFromWhatIsSetUp(t *testing.T) {
	t.Parallel()
	for want, overrides := range map[string]env{
		"anthropic/claude-sonnet-5-5": {"DEFAULT_MODEL_PROVIDER": "", "DEFAULT_MODEL": ""},
		"openai/scripted":             {"DEFAULT_MODEL_PROVIDER": "", "ANTHROPIC_API_KEY": ""},
		"openai/llama3":               {"DEFAULT_MODEL_PROVIDER": "", "DEFAULT_MODEL": "openai/llama3"},
		"openai/anthropic/claude":     {"DEFAULT_MODEL": "anthropic/claude"},
	} {
		f := start(t, hello, overrides)
		reply := f.say(f.newChat(), "Hi").Message
		require.Equal(t, want, reply.Provider+"/"+reply.Model)
	}
}

func TestTheHealthCheckFindsAWrongKeyOrAMissingModelButAllowsHavingNone(t *testing.T) {
	t.Parallel()
	check := func(overrides env) error {
		var models *llm.Models
		start(t, hello, overrides, fx.Populate(&models))
		return models.Check(t.Context())
	}
	require.NoError(t, check(nil))
	require.NoError(t, check(noModel))
	require.ErrorContains(t, check(env{"DEFAULT_MODEL": ""}), "Set DEFAULT_MODEL")
	require.ErrorContains(t, check(env{"FALLBACK_MODELS": "anthropic/spare", "ANTHROPIC_API_KEY": "wrong"}), "anthropic/spare: rejected: HTTP 401")
}
