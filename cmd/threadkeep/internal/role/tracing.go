package role

import (
	"github.com/threadkeep/threadkeep/services/chat"
	chatdomain "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// Tracing reads the chat store's removals, to delete their traces.
var (
	removalsTogether = bind[domain.IRemovalGateway, *chatdomain.Service]()
	removalsApart    = bind[domain.IRemovalGateway, *chat.Remote]()
)
