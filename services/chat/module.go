// Package chat is the slice for chats, their messages, and the change feed.
package chat

import (
	"log/slog"
	"time"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/pkg/background"
	"github.com/threadkeep/threadkeep/pkg/health"
	"github.com/threadkeep/threadkeep/pkg/httpapi"
	"github.com/threadkeep/threadkeep/pkg/settings"
	"github.com/threadkeep/threadkeep/services/chat/data/postgres"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	sourcesGroup = `group:"chat sources"`

	reconnectPause = time.Second
	upkeepPause    = time.Minute
)

// Module stores chats and serves their routes. It belongs to the chat role, and
// offers *domain.Service, *domain.Feed and domain.ISignalGateway to its neighbours.
var Module = fx.Module("chat",
	settings.Provide[Settings](),
	fx.Provide(fx.Private,
		Settings.options,
		fx.Annotate(postgres.NewChatGateway, fx.As(fx.Self()), fx.As(new(domain.IChatGateway))),
		fx.Annotate(postgres.NewFeedGateway, fx.As(new(domain.IFeedGateway))),
		fx.Annotate(postgres.NewLeaseGateway, fx.As(new(domain.ILeaseGateway))),
	),
	fx.Provide(
		fx.Annotate(postgres.NewSignalGateway, fx.As(fx.Self()), fx.As(new(domain.ISignalGateway))),
		domain.NewService,
		fx.Annotate(domain.NewFeed, fx.ParamTags("", "", sourcesGroup)),
	),
	ProvideSource(domain.NewChatReader),
	httpapi.Provide(NewController),
	health.Provide(checks),
	fx.Invoke(serveInternal, serveFeed, runUpkeep),
)

// ProvideSource adds a kind of source to the change feed. The constructor returns a domain.SourceReader.
func ProvideSource(constructor any) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.As(new(domain.SourceReader)), fx.ResultTags(sourcesGroup)))
}

// ProvideFactRecords adds facts to exports and imports. The constructor returns a domain.FactRecords.
func ProvideFactRecords(constructor any) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.As(new(domain.FactRecords))))
}

func runUpkeep(lifecycle fx.Lifecycle, log *slog.Logger, chats *postgres.ChatGateway, signals *postgres.SignalGateway) {
	background.Loop(lifecycle, log, "send change signals", reconnectPause, signals.Send)
	background.Loop(lifecycle, log, "receive change signals", reconnectPause, signals.Listen)
	background.Loop(lifecycle, log, "chat upkeep", upkeepPause, chats.Upkeep)
}

func checks(chats *postgres.ChatGateway) []health.Check {
	return []health.Check{{
		Name:   "message partitions",
		Remedy: "Run `threadkeep doctor --repair`. If that times out, end the session that holds a lock on the message table.",
		Run:    chats.CheckPartitions,
		Repair: chats.Upkeep,
	}}
}
