package role

import (
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/services/access"
	"github.com/threadkeep/threadkeep/services/access/domain"
)

// localGuard checks keys in a process that holds the chat database.
var localGuard = fx.Options(access.GuardModule, bind[domain.IIdentityGateway, *domain.Service]())

// remoteGuard checks keys by asking the chat role.
var remoteGuard = fx.Options(
	access.GuardModule, withInternalToken, callsChat,
	fx.Provide(func(chat chatClient) domain.IIdentityGateway { return access.NewRemote(chat.Client) }),
)
