// Package openai reaches OpenAI, and the servers that copy its API, through the
// official SDK.
package openai

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/openai/openai-go/v3/responses"

	"github.com/threadkeep/threadkeep/services/orchestrator/data/modelhttp"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const officialURL = "https://api.openai.com/v1"

// responsesOnly matches the models that take no tools in chat completions.
var responsesOnly = regexp.MustCompile(`^gpt-6(-astra|\.\d)`)

// wantsCompletionTokens is how OpenAI and Azure refuse max_tokens.
var wantsCompletionTokens = regexp.MustCompile(`(?i)(unsupported|not supported|use\b).*max_completion_tokens`)

// Gateway is a [domain.IModelGateway].
type Gateway struct {
	chat      sdk.ChatCompletionService
	responses responses.ResponseService
	models    sdk.ModelService
	// official is false for every server but OpenAI's own.
	official bool
	// needs is keyed by the model's name.
	needs sync.Map
}

// New returns a gateway. An empty baseURL means OpenAI itself, and a local
// server needs no key.
func New(client *http.Client, baseURL, apiKey string) *Gateway {
	// The services are built singly, since the SDK's client would also read the
	// process's environment behind the settings' back.
	options := []option.RequestOption{
		option.WithHTTPClient(client),
		option.WithBaseURL(cmp.Or(baseURL, officialURL)),
		option.WithAPIKey(apiKey),
		option.WithMaxRetries(0),
		option.WithMiddleware(modelhttp.ReadRefusals),
	}
	return &Gateway{
		chat:      sdk.NewChatCompletionService(options...),
		responses: responses.NewResponseService(options...),
		official:  baseURL == "" || strings.HasPrefix(baseURL, officialURL),
		models:    sdk.NewModelService(options...),
	}
}

// Generate implements [domain.IModelGateway].
func (g *Gateway) Generate(ctx context.Context, model domain.Profile, request domain.Request, onDelta func(domain.Delta)) (domain.Completion, error) {
	remembered, _ := g.needs.Load(model.Name)
	known, _ := remembered.(needs)
	for {
		if g.api(model, known) == domain.APIResponses {
			return g.streamResponse(ctx, model, request, onDelta)
		}
		completion, err := g.streamChat(ctx, model, known, request, onDelta)
		learned := known.after(err)
		if learned == known {
			return completion, err
		}
		known = learned
		g.needs.Store(model.Name, known)
	}
}

// needs is what a model's refusals have shown. Its name may tell nothing, as an Azure deployment's does not.
type needs struct {
	completionTokens, noStreamOptions, responses bool
}

func (n needs) after(err error) needs {
	refusal, refused := errors.AsType[*domain.ModelError](err)
	if !refused || refusal.Fault != domain.FaultRejected || refusal.Status != http.StatusBadRequest && refusal.Status != http.StatusUnprocessableEntity {
		return n
	}
	n.completionTokens = n.completionTokens || wantsCompletionTokens.MatchString(refusal.Detail)
	n.noStreamOptions = n.noStreamOptions || strings.Contains(refusal.Detail, "stream_options")
	n.responses = n.responses || strings.Contains(refusal.Detail, "v1/responses")
	return n
}

// api prefers Responses at OpenAI, where it alone allows tools with reasoning,
// and chat completions elsewhere, which every compatible server has.
func (g *Gateway) api(model domain.Profile, known needs) domain.API {
	switch {
	case model.API != "":
		return model.API
	case g.official, known.responses, responsesOnly.MatchString(model.Name):
		return domain.APIResponses
	default:
		return domain.APIChat
	}
}

// Check implements [domain.IModelGateway].
func (g *Gateway) Check(ctx context.Context) error {
	if _, err := g.models.List(ctx); err != nil {
		return classify(ctx, err)
	}
	return nil
}

func classify(ctx context.Context, err error) error {
	if reported, ok := errors.AsType[*ssestream.StreamError](err); ok {
		return modelhttp.InStream(reported.Message)
	}
	return modelhttp.Broken(ctx, err)
}
