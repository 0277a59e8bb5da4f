package orchestrator

import (
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// outsideTools binds the gateway to outside tool servers.
var outsideTools = fx.Provide(func() domain.IOutsideToolGateway { return domain.NoOutsideTools{} })
