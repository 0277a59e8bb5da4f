package anthropic_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/modeltest"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/anthropic"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/modelhttp"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/gatewaytest"
)

var claude = domain.Profile{Model: domain.Model{Provider: domain.ProviderAnthropic, Name: "claude-opus-5-5"}}

func open(serverURL, apiKey string) domain.IModelGateway {
	return anthropic.New(modelhttp.NewClient(), serverURL, apiKey)
}

func TestTheGatewayConforms(t *testing.T) {
	t.Parallel()
	gatewaytest.Run(t, gatewaytest.Subject{Open: open, Profile: claude, API: modeltest.Anthropic})
}

func TestOnlyTheStablePrefixIsMarkedForCaching(t *testing.T) {
	t.Parallel()
	server := modeltest.New(t, modeltest.Script(modeltest.Say("Yes.")))
	request := domain.Ask("Be brief.", "First")
	request.Messages = append(request.Messages,
		domain.PromptMessage{Role: domain.RoleAssistant, Parts: []string{"Reply"}},
		domain.PromptMessage{Role: domain.RoleUser, Parts: []string{"<memory/>", "Second"}},
	)
	request.StableMessages, request.MaxOutputTokens = 2, 100
	_, err := open(server.URL, modeltest.APIKey).Generate(t.Context(), claude, request, func(string) {})
	require.NoError(t, err)

	var sent struct{ System, Messages json.RawMessage }
	require.NoError(t, json.Unmarshal(server.Requests()[0].Body, &sent))
	require.JSONEq(t, `[{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]`, string(sent.System))
	require.JSONEq(t, `[
		{"role": "user", "content": [{"type": "text", "text": "First"}]},
		{"role": "assistant", "content": [{"type": "text", "text": "Reply", "cache_control": {"type": "ephemeral"}}]},
		{"role": "user", "content": [{"type": "text", "text": "<memory/>"}, {"type": "text", "text": "Second"}]}
	]`, string(sent.Messages))
}
