package orchestrator

import (
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// tracing binds the trace gateway.
var tracing = fx.Provide(func() domain.ITraceGateway { return domain.NoTraces{} })
