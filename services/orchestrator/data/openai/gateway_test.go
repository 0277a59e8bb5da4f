package openai_test

import (
	"testing"

	"github.com/threadkeep/threadkeep/pkg/modeltest"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/modelhttp"
	"github.com/threadkeep/threadkeep/services/orchestrator/data/openai"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/gatewaytest"
)

func open(serverURL, apiKey string) domain.IModelGateway {
	return openai.New(modelhttp.NewClient(), serverURL+"/v1", apiKey)
}

func named(name string) domain.Profile {
	return domain.Profile{Model: domain.Model{Provider: domain.ProviderOpenAI, Name: name}}
}

func TestChatCompletionsConform(t *testing.T) {
	t.Parallel()
	gatewaytest.Run(t, gatewaytest.Subject{Open: open, Profile: named("llama3"), API: modeltest.Chat})
}
