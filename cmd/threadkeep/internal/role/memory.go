package role

import (
	"cmp"
	"context"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/migrations"
	"github.com/threadkeep/threadkeep/services/chat"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/feed"
	"github.com/threadkeep/threadkeep/services/document"
	"github.com/threadkeep/threadkeep/services/document/documents"
	"github.com/threadkeep/threadkeep/services/fact"
	"github.com/threadkeep/threadkeep/services/fact/entities"
	"github.com/threadkeep/threadkeep/services/fact/facts"
	"github.com/threadkeep/threadkeep/services/memory"
	"github.com/threadkeep/threadkeep/services/memory/data/embedders"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

var memoryRoutes = httpapi.Catalog{&memory.Controller{}}

var memoryTogether = fx.Options(
	memory.AllModule,
	bind[domain.IFeedState, *feed.Feed](),
	bind[domain.IFeedWork, *feed.Feed](),
	bind[domain.IChatStore, *chats.Service](),
	bind[domain.IFactReader, *facts.Service](),
	bind[domain.IEntityReader, *entities.Service](),
	bind[domain.IDocumentReader, *documents.Service](),
)

var memoryApart = fx.Options(
	memory.Module, chatRemotes, factRemote, fileRemotes,
	bind[domain.IFeedState, *chat.RemoteFeed](),
	bind[domain.IChatStore, *chat.Remote](),
	bind[domain.IFactReader, *fact.Remote](),
	bind[domain.IEntityReader, *fact.Remote](),
	bind[domain.IDocumentReader, *document.Remote](),
)

var workerApart = fx.Options(
	memory.WorkerModule, withWorkerToken, callsChat, chatRemotes, callsMemory, memoryRemote,
	bind[domain.IFeedWork, *chat.RemoteFeed](),
	bind[embedders.IHost, *memory.Remote](),
)

// memoryRemote stands in for the memory slice in the other roles.
var memoryRemote = fx.Provide(func(client memoryClient) *memory.Remote { return memory.NewRemote(client.Client) })

// EnsureMemorySchema migrates a memory database that lacks its schema. It leaves
// one that has it alone, so it needs the owner's login only after a loss.
func EnsureMemorySchema(ctx context.Context, environment settings.Environment) error {
	url := environment["MEMORY_DATABASE_URL"]
	db, err := postgres.Open(url, migrations.Memory)
	if err != nil {
		return err
	}
	defer db.Close()
	if db.CheckVersion(ctx) == nil {
		return nil
	}
	return migrations.Memory.Migrate(ctx, cmp.Or(environment["MEMORY_MIGRATE_URL"], url), url)
}
