package role

import (
	"github.com/threadkeep/threadkeep/services/chat"
	"github.com/threadkeep/threadkeep/services/chat/feed"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// Tracing reads the chat store's removals, to delete their traces.
var (
	removalsTogether = bind[domain.IRemovalGateway, *feed.Removals]()
	removalsApart    = bind[domain.IRemovalGateway, *chat.Remote]()
)
