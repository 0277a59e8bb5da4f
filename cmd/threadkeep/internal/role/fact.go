package role

import (
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/services/fact"
	factdomain "github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/memory"
	memorydomain "github.com/threadkeep/threadkeep/services/memory/domain"
)

// factRemote stands in for the fact slice in the other roles.
var factRemote = fx.Provide(func(client chatClient) *fact.Remote { return fact.NewRemote(client.Client) })

var (
	contextTogether = fx.Options(memory.ContextModule, bind[memorydomain.IFactBriefing, *factdomain.Service]())
	contextApart    = fx.Options(memory.ContextModule, bind[memorydomain.IFactBriefing, *fact.Remote]())
)
