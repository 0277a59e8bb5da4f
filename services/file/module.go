// Package file is the slice for uploads.
package file

import (
	"log/slog"
	"time"

	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/background"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/services/file/data/postgres"
	"github.com/threadkeep/threadkeep/services/file/domain"
	"github.com/threadkeep/threadkeep/services/file/files"
)

// Module stores files and serves their routes. It shares a database with the chat slice, and needs a domain.IObjectStore.
var Module = fx.Module("file",
	fx.Provide(fx.Private, fx.Annotate(postgres.NewGateway, fx.As(new(domain.IFileStore)))),
	fx.Provide(files.NewService),
	httpapi.Provide(NewController),
	fx.Invoke(fileCalls.Serve, dropExpired),
)

func dropExpired(lifecycle fx.Lifecycle, log *slog.Logger, store domain.IFileStore) {
	background.Loop(lifecycle, log, "drop expired files", time.Minute, store.DropExpired)
}
