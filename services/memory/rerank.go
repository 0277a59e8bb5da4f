package memory

import (
	"log/slog"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/memory/data/rerank"
	"github.com/threadkeep/threadkeep/services/memory/data/reranked"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// reranking puts the reranker, if one is set, in front of every backend.
var reranking = fx.Options(settings.Provide[rerank.Settings](), fx.Decorate(withReranker))

func withReranker(lifecycle fx.Lifecycle, index domain.IMemoryGateway, settings rerank.Settings, log *slog.Logger) (domain.IMemoryGateway, error) {
	if settings.Provider == rerank.ProviderNone {
		return index, nil
	}
	scorer, err := rerank.Open(settings)
	if err != nil {
		return nil, err
	}
	lifecycle.Append(fx.StopHook(scorer.Close))
	return reranked.New(index, scorer, settings, log), nil
}
