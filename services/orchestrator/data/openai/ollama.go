package openai

import (
	"context"
	"strings"
	"time"

	sdk "github.com/openai/openai-go/v3"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// ollamaFingerprint is in every chunk that Ollama sends.
const ollamaFingerprint = "fp_ollama"

// checkWindow fails if the chunk is Ollama's, and the model was loaded with a smaller window than its
// profile has. Ollama cuts a longer prompt without a word, and tells the window only of a running model.
func (g *Gateway) checkWindow(ctx context.Context, model domain.Profile, first sdk.ChatCompletionChunk) error {
	if first.SystemFingerprint != ollamaFingerprint { //nolint:staticcheck // Only OpenAI has given the field up.
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var running struct {
		Models []struct {
			Name   string `json:"name"`
			Window int    `json:"context_length"`
		} `json:"models"`
	}
	client := sdk.Client{Options: g.models.Options}
	_ = client.Get(ctx, "../api/ps", nil, &running) // Behind a proxy that hides the route, the profile stands.
	for _, loaded := range running.Models {
		named := strings.EqualFold(strings.TrimSuffix(loaded.Name, ":latest"), strings.TrimSuffix(model.Name, ":latest"))
		if named && loaded.Window > 0 && loaded.Window < model.ContextTokens {
			return &domain.ModelError{Fault: domain.FaultTransient, Window: loaded.Window, Reason: "the server's window is smaller than the model's profile says"}
		}
	}
	return nil
}
