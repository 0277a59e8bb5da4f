// Package fact is the slice for durable facts and their history.
package fact

import (
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/services/chat"
	chatdomain "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/fact/data/postgres"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// Module stores facts and serves their routes. It shares a database with
// chat.Module, and so always runs beside it.
var Module = fx.Module("fact",
	fx.Provide(fx.Private,
		fx.Annotate(postgres.NewFactGateway, fx.As(new(domain.IFactGateway))),
		func(chats *chatdomain.Service) domain.IChatReader { return chats },
	),
	fx.Provide(domain.NewService),
	chat.ProvideSource(postgres.NewFactGateway),
	chat.ProvideFactRecords(domain.NewTransfer),
	httpapi.Provide(NewController),
	fx.Invoke(serveInternal),
)
