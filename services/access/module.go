// Package access is the slice for tenants and API keys.
package access

import (
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/access/data/postgres"
	"github.com/threadkeep/threadkeep/services/access/domain"
)

// Settings configure the key routes.
type Settings struct {
	AdminKey string `env:"ADMIN_API_KEY"`
}

// Problems lists what is wrong with the settings.
func (s Settings) Problems() []string { return settings.CheckSecret("ADMIN_API_KEY", s.AdminKey) }

// Module stores keys and serves their routes. It belongs to the chat role.
var Module = fx.Module("access",
	settings.Provide[Settings](),
	fx.Provide(fx.Private, fx.Annotate(postgres.NewKeyGateway, fx.As(new(domain.IKeyGateway)))),
	fx.Provide(func(keys domain.IKeyGateway, settings Settings) *domain.Service {
		return domain.NewService(keys, settings.AdminKey)
	}),
	httpapi.Provide(NewController),
	fx.Invoke(keyCalls.Serve),
)

// GuardModule checks the key of each request, in every role with public
// routes. It needs a domain.IIdentityGateway.
var GuardModule = fx.Module("guard",
	settings.Provide[GuardSettings](),
	fx.Provide(fx.Annotate(NewGuard, fx.As(new(httpapi.Guard)))),
)
