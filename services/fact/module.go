// Package fact is the slice for durable facts and their history.
package fact

import (
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/services/chat"
	"github.com/threadkeep/threadkeep/services/fact/data/postgres"
	"github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/fact/entities"
	"github.com/threadkeep/threadkeep/services/fact/facts"
	"github.com/threadkeep/threadkeep/services/fact/history"
	"github.com/threadkeep/threadkeep/services/fact/learning"
	"github.com/threadkeep/threadkeep/services/fact/transfer"
)

// Module stores facts and serves their routes. It shares a database with
// chat.Module, and so always runs beside it. It needs a domain.IChatReader.
var Module = fx.Module("fact",
	fx.Provide(fx.Private,
		fx.Annotate(postgres.NewFactGateway, fx.As(new(domain.IFactReader)), fx.As(new(domain.IFactWriter)),
			fx.As(new(domain.ILearningStore)), fx.As(new(domain.ITombstoneReader)), fx.As(new(domain.IEntityReader))),
		history.NewWriter,
	),
	fx.Provide(facts.NewService, learning.NewService, entities.NewService),
	chat.ProvidePins(func(service *facts.Service) *facts.Service { return service }),
	chat.ProvideSource(postgres.NewFactGateway),
	chat.ProvideFactRecords(transfer.NewService),
	httpapi.Provide(NewController),
	fx.Invoke(factCalls.Serve, learningCalls.Serve, entityCalls.Serve),
)
