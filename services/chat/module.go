// Package chat is the slice for chats and their messages: the log itself, its
// change feed, and its archive, erasure, export and import.
package chat

import (
	"context"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/chat/archive"
	"github.com/threadkeep/threadkeep/services/chat/chatlog"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/data/archivestore"
	"github.com/threadkeep/threadkeep/services/chat/data/bucket"
	"github.com/threadkeep/threadkeep/services/chat/data/chatsql"
	"github.com/threadkeep/threadkeep/services/chat/data/chatstore"
	"github.com/threadkeep/threadkeep/services/chat/data/erasurestore"
	"github.com/threadkeep/threadkeep/services/chat/data/feedstore"
	"github.com/threadkeep/threadkeep/services/chat/data/jobstore"
	"github.com/threadkeep/threadkeep/services/chat/data/livestore"
	"github.com/threadkeep/threadkeep/services/chat/data/transferstore"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/erasure"
	"github.com/threadkeep/threadkeep/services/chat/feed"
	"github.com/threadkeep/threadkeep/services/chat/jobqueue"
	"github.com/threadkeep/threadkeep/services/chat/leases"
	"github.com/threadkeep/threadkeep/services/chat/live"
	"github.com/threadkeep/threadkeep/services/chat/pins"
	"github.com/threadkeep/threadkeep/services/chat/sharing"
	"github.com/threadkeep/threadkeep/services/chat/transfer"
	file "github.com/threadkeep/threadkeep/services/file/domain"
)

const (
	sourcesGroup = `group:"chat sources"`
	pinsGroup    = `group:"pin readers"`
)

// Module stores chats and serves their routes. It belongs to the chat role.
var Module = fx.Module("chat",
	settings.Provide[Settings](),
	fx.Provide(fx.Private,
		chatsql.NewPartitions,
		fx.Annotate(chatstore.NewGateway, fx.As(fx.Self()), fx.As(new(domain.ILogGateway)), fx.As(new(domain.ISharingGateway)),
			fx.As(new(domain.ITraceProjectGateway))),
		fx.Annotate(transferstore.NewGateway, fx.As(new(domain.ITransferGateway)), fx.As(new(domain.IOriginGateway))),
		fx.Annotate(feedstore.NewGateway, fx.As(new(domain.IFeedGateway)), fx.As(new(domain.IRemovalGateway)), fx.As(new(domain.IScoreGateway))),
		fx.Annotate(jobstore.NewJobGateway, fx.As(new(domain.IJobGateway))),
		fx.Annotate(jobstore.NewLeaseGateway, fx.As(new(domain.ILeaseGateway)), fx.As(new(domain.IJobLeaseGateway))),
		fx.Annotate(archivestore.NewGateway, fx.As(new(domain.IArchiveGateway))),
		fx.Annotate(erasurestore.NewGateway, fx.As(new(domain.IErasureGateway))),
		fx.Annotate(openBucket, fx.As(fx.Self()), fx.As(new(domain.IBucketGateway))),
		fx.Annotate(livestore.NewGateway, fx.As(new(domain.ILiveGateway))),
		chatlog.NewStore,
		live.NewHub,
		sharing.NewService,
		newEraser,
		fx.Annotate(transfer.NewTransfer, fx.ParamTags("", "", "", `optional:"true"`, `optional:"true"`, `optional:"true"`, `optional:"true"`)),
	),
	fx.Provide(
		fx.Annotate(feedstore.NewSignalGateway, fx.As(fx.Self()), fx.As(new(domain.ISignalGateway))),
		fx.Annotate(newChats, fx.ParamTags(`optional:"true"`)),
		func(objects *bucket.Gateway) file.IObjectStore { return objects },
		Settings.traceLinks,
		leases.NewService,
		fx.Annotate(pins.NewService, fx.ParamTags("", pinsGroup)),
		jobqueue.NewQueue,
		archive.NewArchiver,
		fx.Annotate(feed.NewFeed, fx.ParamTags("", "", sourcesGroup)),
		feed.NewRemovals,
		feed.NewScores,
		live.NewService,
	),
	ProvideSource(feed.NewChatReader),
	httpapi.Provide(NewController),
	httpapi.Provide(NewDataController),
	httpapi.Provide(NewEventController),
	httpapi.Provide(NewSharingController),
	health.Provide(checks),
	fx.Invoke(chatCalls.Serve, pinCalls.Serve, linkCalls.Serve, leaseCalls.Serve, stepCalls.Serve, removalCalls.Serve, scoreCalls.Serve, jobCalls.Serve, feedCalls.Serve, serveWorkers, runJobs),
)

func newChats(
	agents domain.IAgentGateway, settings Settings, store *chatstore.Gateway, origins domain.IOriginGateway, signals domain.ISignalGateway,
	logs *chatlog.Store, links *chats.TraceLinks,
) *chats.Service {
	return chats.NewService(chats.Deps{
		Chats: store, Messages: store, Forgetting: store, Origins: origins, Signals: signals, Logs: logs, TraceLinks: links,
		Agents: agents, HandoffAgentID: settings.HandoffAgentID,
	})
}

func newEraser(settings Settings, store domain.IErasureGateway, logs *chatlog.Store, signals domain.ISignalGateway) *erasure.Eraser {
	return erasure.NewEraser(store, logs, signals, settings.ArchiveURL != "")
}

// ProvideSource adds a kind of source to the change feed. The constructor returns a domain.SourceReader.
func ProvideSource(constructor any) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.As(new(domain.SourceReader)), fx.ResultTags(sourcesGroup)))
}

// ProvidePins lets chats pin another kind of thing. The constructor returns a domain.PinReader.
func ProvidePins(constructor any) fx.Option {
	return fx.Provide(fx.Annotate(constructor, fx.As(new(domain.PinReader)), fx.ResultTags(pinsGroup)))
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

func checks(settings Settings, partitions *chatsql.Partitions, objects *bucket.Gateway) []health.Check {
	all := []health.Check{{
		Name:   "message partitions",
		Remedy: "Run `threadkeep doctor --repair`. If that times out, end the session that holds a lock on the message table.",
		Run:    partitions.Check,
		Repair: partitions.Upkeep,
	}}
	if settings.ArchiveURL == "" {
		return all
	}
	return append(all, health.Check{
		Name:   "archive",
		Remedy: "Check that the folder or bucket at ARCHIVE_URL exists, and that this process may write, read and delete in it. S3 takes the usual AWS_* settings.",
		Run:    objects.Check,
	})
}
