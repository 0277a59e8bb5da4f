package role

import (
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/services/fact"
	"github.com/threadkeep/threadkeep/services/fact/facts"
	"github.com/threadkeep/threadkeep/services/fact/learning"
	"github.com/threadkeep/threadkeep/services/memory"
	memorydomain "github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator"
	orchestratordomain "github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// factRemote stands in for the fact slice in the other roles.
var factRemote = fx.Provide(func(client chatClient) *fact.Remote { return fact.NewRemote(client.Client) })

var (
	contextTogether = fx.Options(memory.ContextModule, bind[memorydomain.IFactBriefing, *facts.Service]())
	contextApart    = fx.Options(memory.ContextModule, bind[memorydomain.IFactBriefing, *fact.Remote]())
)

var (
	extractionTogether = fx.Options(orchestrator.FactsModule,
		bind[orchestratordomain.IFactGateway, *learning.Service](),
		bind[orchestratordomain.IExtractionGateway, *learning.Service](),
	)
	extractionApart = fx.Options(orchestrator.FactsModule, factRemote,
		bind[orchestratordomain.IFactGateway, *fact.Remote](),
		bind[orchestratordomain.IExtractionGateway, *fact.Remote](),
	)
)
