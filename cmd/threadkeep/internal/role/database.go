package role

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/health"
	"github.com/threadkeep/threadkeep/internal/postgres"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/migrations"
)

type chatDatabaseSettings struct {
	URL string `env:"CHAT_DATABASE_URL,required"`
}

func (s chatDatabaseSettings) Problems() []string {
	return settings.CheckURL("CHAT_DATABASE_URL", s.URL, "postgres", "postgresql")
}

// chatDatabase is the one pool that the access, chat and fact slices share.
var chatDatabase = fx.Module("chat database",
	settings.Provide[chatDatabaseSettings](),
	fx.Provide(openChatDatabase),
	health.Provide(func(db *postgres.DB) []health.Check { return db.Checks("chat") }),
)

func openChatDatabase(lifecycle fx.Lifecycle, settings chatDatabaseSettings, registry prometheus.Registerer) (*postgres.DB, error) {
	db, err := postgres.Open(settings.URL, migrations.Chat)
	if err != nil {
		return nil, err
	}
	lifecycle.Append(fx.StopHook(db.Close))
	return db, db.RegisterMetrics(registry, "chat")
}

// Migrate brings each database that the settings name up to date.
func Migrate(ctx context.Context, environment settings.Environment, progress io.Writer) error {
	migrated := false
	for _, store := range []struct {
		prefix string
		schema postgres.Schema
	}{{"CHAT", migrations.Chat}, {"MEMORY", migrations.Memory}} {
		runtimeURL, ownerURL := environment[store.prefix+"_DATABASE_URL"], environment[store.prefix+"_MIGRATE_URL"]
		if runtimeURL == "" && ownerURL == "" {
			_, _ = fmt.Fprintf(progress, "%s: skipped, since %s_DATABASE_URL is not set\n", store.schema.Name, store.prefix)
			continue
		}
		if err := store.schema.Migrate(ctx, cmp.Or(ownerURL, runtimeURL), cmp.Or(runtimeURL, ownerURL)); err != nil {
			return err
		}
		version, err := store.schema.Version()
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(progress, "%s: at version %d\n", store.schema.Name, version)
		migrated = true
	}
	if !migrated {
		return errors.New("set CHAT_DATABASE_URL and MEMORY_DATABASE_URL")
	}
	return nil
}
