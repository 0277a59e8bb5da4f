package embedders

import (
	"context"
	"net/url"
	"strings"

	"github.com/threadkeep/threadkeep/services/memory/data/embedding"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// ModelOf returns the model that the settings name.
func ModelOf(settings embedding.Settings) domain.Model {
	var model domain.Model
	model.Provider, model.Name, _ = strings.Cut(settings.ModelID(), "/")
	if address, err := url.Parse(settings.BaseURL); err == nil && model.Provider != embedding.ProviderLocal {
		// The address is stored, so it must not hold a password.
		address.User = nil
		model.BaseURL = address.String()
	}
	return model
}

// Direct opens models in this process. One that the settings no longer name is
// reached at the address that it had, and another server than the present one
// gets previousKey instead of the present key.
func Direct(settings embedding.Settings, previousKey string) Opener {
	present := ModelOf(settings)
	return func(ctx context.Context, model domain.Model) (embedding.Embedder, error) {
		chosen := settings.WithModel(model.String())
		if model.String() != present.String() && (model.Provider != present.Provider || model.BaseURL != present.BaseURL) {
			chosen.BaseURL, chosen.APIKey = model.BaseURL, previousKey
		}
		return embedding.Open(ctx, chosen)
	}
}

// Keyless opens local models in this process, and leaves the others to a host.
func Keyless(settings embedding.Settings, host IHost) Opener {
	return func(ctx context.Context, model domain.Model) (embedding.Embedder, error) {
		embedder, err := embedding.Open(ctx, settings.WithModel(model.String()))
		if err != nil || model.Provider == embedding.ProviderLocal {
			return embedder, err
		}
		return hosted{Embedder: embedder, host: host}, nil
	}
}
