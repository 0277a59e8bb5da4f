// Package anthropic reaches Anthropic's Messages API through the official SDK.
package anthropic

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/threadkeep/threadkeep/services/orchestrator/data/modelhttp"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	officialURL = "https://api.anthropic.com"
	// commonVersion is the version of the API that proxies and compatible servers
	// know. What this gateway sends and reads is in it too.
	commonVersion = "2023-06-01"
)

// hidesUpdates matches the models that put what they say before a tool call in a
// thinking block, which is empty unless the request asks for progress updates.
var hidesUpdates = regexp.MustCompile(`claude-((sonnet|opus)-(5[-.][5-9]\b|[6-9])|fable|mythos-\d)`)

// refusesUpdates is how a server that lacks the beta, or a proxy that drops its header, says so.
var refusesUpdates = regexp.MustCompile(`(?i)display|beta`)

// Gateway is a [domain.IModelGateway].
type Gateway struct {
	messages sdk.MessageService
	models   sdk.ModelService
	// noUpdates holds the names of the models for which progress updates were refused.
	noUpdates sync.Map
}

// New returns a gateway. An empty baseURL means Anthropic itself.
func New(client *http.Client, baseURL, apiKey string) *Gateway {
	// The services are built singly, since the SDK's client would also look for
	// credentials in the process's environment and home folder.
	options := []option.RequestOption{
		option.WithHTTPClient(client),
		option.WithBaseURL(cmp.Or(baseURL, officialURL)),
		option.WithAPIKey(apiKey),
		option.WithMaxRetries(0),
		option.WithMiddleware(modelhttp.ReadRefusals),
		option.WithoutOpenTelemetry(), // Its spans would bypass our redaction.
	}
	if baseURL != "" && !strings.HasPrefix(baseURL, officialURL) {
		// The SDK asks for its own version, and sends the key only as a bearer token.
		options = append(options, option.WithHeader("Anthropic-Version", commonVersion), option.WithHeader("X-Api-Key", apiKey))
	}
	return &Gateway{messages: sdk.NewMessageService(options...), models: sdk.NewModelService(options...)}
}

// Generate implements [domain.IModelGateway].
func (g *Gateway) Generate(ctx context.Context, model domain.Profile, request domain.Request, onDelta func(domain.Delta)) (domain.Completion, error) {
	if _, refused := g.noUpdates.Load(model.Name); !refused && len(request.Tools) > 0 && hidesUpdates.MatchString(model.Name) {
		completion, err := g.stream(ctx, model, request, true, onDelta)
		refusal, failed := errors.AsType[*domain.ModelError](err)
		if !failed || refusal.Status != http.StatusBadRequest || !refusesUpdates.MatchString(refusal.Detail) {
			return completion, err
		}
		g.noUpdates.Store(model.Name, true)
	}
	return g.stream(ctx, model, request, false, onDelta)
}

func (g *Gateway) stream(ctx context.Context, model domain.Profile, request domain.Request, updates bool, onDelta func(domain.Delta)) (domain.Completion, error) {
	params, err := messageParams(model, request)
	if err != nil {
		return domain.Completion{}, &domain.ModelError{Fault: domain.FaultRejected, Reason: "the request could not be built", Detail: err.Error()}
	}
	// Hidden thinking sends nothing but pings, which the SDK swallows.
	options := []option.RequestOption{option.WithMiddleware(modelhttp.StreamWhole(wholeMessage.events), modelhttp.OnBytes(func() { onDelta(domain.Delta{}) }))}
	if updates {
		params.Thinking.OfAdaptive = &sdk.ThinkingConfigAdaptiveParam{Display: "updates"}
		options = append(options, option.WithHeaderAdd("Anthropic-Beta", sdk.AnthropicBetaThinkingDisplayUpdates2026_08_18))
	}
	options = append(options, option.WithJSONSet("messages", modelhttp.TakeMessages(&params.Messages, plainMessage)))
	stream := g.messages.NewStreaming(ctx, params, options...)
	defer stream.Close()

	reply := reply{updates: updates}
	for stream.Next() {
		onDelta(reply.add(stream.Current()))
	}
	switch {
	case reply.stop != "":
		return reply.completion(), nil
	case stream.Err() != nil:
		return domain.Completion{Usage: reply.tokens()}, classify(ctx, stream.Err())
	default:
		return domain.Completion{Usage: reply.tokens()}, modelhttp.ErrCut
	}
}

// Check implements [domain.IModelGateway].
func (g *Gateway) Check(ctx context.Context) error {
	if _, err := g.models.List(ctx, sdk.ModelListParams{}); err != nil {
		return classify(ctx, err)
	}
	return nil
}

func classify(ctx context.Context, err error) error {
	if reported, ok := errors.AsType[*sdk.Error](err); ok {
		return modelhttp.InStream(reported.RawJSON())
	}
	return modelhttp.Broken(ctx, err)
}
