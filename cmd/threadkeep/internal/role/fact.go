package role

import (
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/services/fact"
	"github.com/threadkeep/threadkeep/services/fact/entities"
	"github.com/threadkeep/threadkeep/services/fact/learning"
	"github.com/threadkeep/threadkeep/services/orchestrator"
	orchestratordomain "github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// factRemote stands in for the fact slice in the other roles.
var factRemote = fx.Provide(func(client chatClient) *fact.Remote { return fact.NewRemote(client.Client) })

var (
	extractionTogether = fx.Options(orchestrator.FactsModule,
		bind[orchestratordomain.IFactGateway, *learning.Service](),
		bind[orchestratordomain.IExtractionGateway, *learning.Service](),
		bind[orchestratordomain.IEntityGateway, *entities.Service](),
	)
	extractionApart = fx.Options(orchestrator.FactsModule, factRemote,
		bind[orchestratordomain.IFactGateway, *fact.Remote](),
		bind[orchestratordomain.IExtractionGateway, *fact.Remote](),
		bind[orchestratordomain.IEntityGateway, *fact.Remote](),
	)
)
