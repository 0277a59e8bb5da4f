// Package chat is the slice for chats and their messages: the log itself, its
// change feed, and its archive, erasure, export and import.
package chat

import (
	"context"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/chat/data/bucket"
	"github.com/threadkeep/threadkeep/services/chat/data/postgres"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const sourcesGroup = `group:"chat sources"`

// Module stores chats and serves their routes. It belongs to the chat role, and offers
// *domain.Service, *domain.Feed, *domain.Archiver, *domain.JobQueue, *domain.TraceLinks and domain.ISignalGateway to others.
var Module = fx.Module("chat",
	settings.Provide[Settings](),
	fx.Provide(fx.Private,
		Settings.options,
		fx.Annotate(postgres.NewChatGateway, fx.As(fx.Self()), fx.As(new(domain.IChatGateway)), fx.As(new(domain.ITransferGateway)),
			fx.As(new(domain.ITraceProjectGateway))),
		fx.Annotate(postgres.NewJobGateway, fx.As(new(domain.IJobGateway))),
		fx.Annotate(postgres.NewFeedGateway, fx.As(new(domain.IFeedGateway))),
		fx.Annotate(postgres.NewLeaseGateway, fx.As(new(domain.ILeaseGateway))),
		fx.Annotate(postgres.NewArchiveGateway, fx.As(new(domain.IArchiveGateway))),
		fx.Annotate(postgres.NewErasureGateway, fx.As(new(domain.IErasureGateway))),
		fx.Annotate(openBucket, fx.As(fx.Self()), fx.As(new(domain.IBucketGateway))),
		domain.NewLogs,
		domain.NewEraser,
		fx.Annotate(domain.NewTransfer, fx.ParamTags("", "", `optional:"true"`)),
	),
	fx.Provide(
		fx.Annotate(postgres.NewSignalGateway, fx.As(fx.Self()), fx.As(new(domain.ISignalGateway))),
		domain.NewService,
		domain.NewJobQueue,
		Settings.traceLinks,
		domain.NewArchiver,
		fx.Annotate(domain.NewFeed, fx.ParamTags("", "", sourcesGroup)),
	),
	ProvideSource(domain.NewChatReader),
	httpapi.Provide(NewController),
	httpapi.Provide(NewDataController),
	health.Provide(checks),
	fx.Invoke(serveInternal, serveFeed, serveJobQueue, runJobs),
)

// ProvideSource adds a kind of source to the change feed. The constructor returns a domain.SourceReader.
func ProvideSource(constructor any) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.As(new(domain.SourceReader)), fx.ResultTags(sourcesGroup)))
}

// ProvideFactRecords adds facts to exports and imports. The constructor returns a domain.FactRecords.
func ProvideFactRecords(constructor any) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.As(new(domain.FactRecords))))
}

func openBucket(lifecycle fx.Lifecycle, settings Settings) (*bucket.Gateway, error) {
	gateway, err := bucket.Open(context.Background(), settings.ArchiveURL)
	if err == nil {
		lifecycle.Append(fx.StopHook(gateway.Close))
	}
	return gateway, err
}

func checks(settings Settings, chats *postgres.ChatGateway, archive *bucket.Gateway) []health.Check {
	all := []health.Check{{
		Name:   "message partitions",
		Remedy: "Run `threadkeep doctor --repair`. If that times out, end the session that holds a lock on the message table.",
		Run:    chats.CheckPartitions,
		Repair: chats.Upkeep,
	}}
	if settings.ArchiveURL == "" {
		return all
	}
	return append(all, health.Check{
		Name:   "archive",
		Remedy: "Check that the folder or bucket at ARCHIVE_URL exists, and that this process may write, read and delete in it. S3 takes the usual AWS_* settings.",
		Run:    archive.Check,
	})
}
