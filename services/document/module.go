// Package document is the slice for the texts that memory holds beside chats and facts.
package document

import (
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/services/chat"
	"github.com/threadkeep/threadkeep/services/document/data/postgres"
	"github.com/threadkeep/threadkeep/services/document/documents"
	"github.com/threadkeep/threadkeep/services/document/domain"
)

// Module stores documents and serves their routes. It shares a database with
// chat.Module, and so always runs beside it. It needs a domain.IFileReader.
var Module = fx.Module("document",
	fx.Provide(fx.Private, fx.Annotate(postgres.NewGateway, fx.As(new(domain.IDocumentReader)), fx.As(new(domain.IDocumentWriter)))),
	fx.Provide(documents.NewService),
	chat.ProvidePins(func(service *documents.Service) *documents.Service { return service }),
	chat.ProvideSource(documents.NewSource),
	httpapi.Provide(NewController),
	fx.Invoke(documentCalls.Serve),
)
