package role

import (
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/internal/rpc"
	"github.com/threadkeep/threadkeep/internal/settings"
	"github.com/threadkeep/threadkeep/services/access"
	"github.com/threadkeep/threadkeep/services/agent"
	"github.com/threadkeep/threadkeep/services/chat"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/document"
	"github.com/threadkeep/threadkeep/services/fact"
	factdomain "github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/file"
)

var chatRoutes = httpapi.Catalog{
	&access.Controller{}, &chat.Controller{}, &chat.DataController{}, &chat.EventController{}, &chat.SharingController{}, &fact.Controller{}, &agent.Controller{},
	&file.Controller{}, &document.Controller{},
}

// chatStore is the slices that live in the chat database.
var chatStore = fx.Options(chatDatabase, access.Module, agentStore, chat.Module, fact.Module, fileStore,
	bind[factdomain.IChatReader, *chats.Service](),
)

// Chats is the chat slice alone, for [Build].
func Chats(environment settings.Environment) fx.Option {
	return fx.Options(frame(environment), rpc.Module, chatDatabase, chat.Module)
}

// chatRemotes stand in for them in the other roles.
var chatRemotes = fx.Provide(
	func(client chatClient) *chat.Remote { return chat.NewRemote(client.Client) },
	func(client chatClient) *chat.RemoteFeed { return chat.NewRemoteFeed(client.Client) },
)
