package role

import (
	"go.uber.org/fx"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/document"
	"github.com/threadkeep/threadkeep/services/document/documents"
	documentdomain "github.com/threadkeep/threadkeep/services/document/domain"
	"github.com/threadkeep/threadkeep/services/file"
	"github.com/threadkeep/threadkeep/services/file/files"
)

// fileStore is the file and document slices, which run beside the chat slice.
var fileStore = fx.Options(file.Module, document.Module,
	bind[documentdomain.IFileReader, *files.Service](),
	bind[chat.IFileRecords, *files.Service](),
	bind[chat.DocumentRecords, *documents.Service](),
)

// fileRemotes stand in for them in the other roles.
var fileRemotes = fx.Provide(
	func(client chatClient) *file.Remote { return file.NewRemote(client.Client) },
	func(client chatClient) *document.Remote { return document.NewRemote(client.Client) },
)
