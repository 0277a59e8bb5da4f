package role

import (
	"go.uber.org/fx"

	"github.com/threadkeep/threadkeep/internal/httpapi"
	"github.com/threadkeep/threadkeep/services/chat"
	"github.com/threadkeep/threadkeep/services/chat/chats"
	"github.com/threadkeep/threadkeep/services/chat/feed"
	"github.com/threadkeep/threadkeep/services/chat/jobqueue"
	"github.com/threadkeep/threadkeep/services/chat/leases"
	"github.com/threadkeep/threadkeep/services/chat/live"
	"github.com/threadkeep/threadkeep/services/chat/pins"
	"github.com/threadkeep/threadkeep/services/file"
	"github.com/threadkeep/threadkeep/services/file/files"
	"github.com/threadkeep/threadkeep/services/memory"
	"github.com/threadkeep/threadkeep/services/memory/block"
	"github.com/threadkeep/threadkeep/services/memory/search"
	"github.com/threadkeep/threadkeep/services/orchestrator"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

var orchestratorRoutes = httpapi.Catalog{&orchestrator.Controller{}, &orchestrator.CompletionsController{}, &orchestrator.SimpleController{}}

var orchestratorTogether = fx.Options(
	orchestrator.Module, agentsTogether, extractionTogether,
	bind[domain.IChatGateway, *chats.Service](),
	bind[domain.IConversationGateway, *chats.Service](),
	bind[domain.IMessageGateway, *chats.Service](),
	bind[domain.IPinGateway, *pins.Service](),
	bind[domain.ILeaseGateway, *leases.Service](),
	bind[domain.IStepGateway, *live.Service](),
	bind[domain.IJobGateway, *jobqueue.Queue](),
	bind[domain.IConsolidationGateway, *jobqueue.Queue](),
	bind[domain.IUnreadGateway, *jobqueue.Queue](),
	bind[domain.ITraceLinkGateway, *chats.TraceLinks](),
	bind[domain.IScoreQueueGateway, *feed.Scores](),
	bind[domain.IFileGateway, *files.Service](),
	bind[domain.IMemoryGateway, *search.Service](),
	bind[domain.IRecallGateway, *block.Builder](),
)

var orchestratorApart = fx.Options(
	orchestrator.Module, chatRemotes, fileRemotes, agentsApart, extractionApart, callsMemory, memoryRemote,
	bind[domain.IChatGateway, *chat.Remote](),
	bind[domain.IConversationGateway, *chat.Remote](),
	bind[domain.IMessageGateway, *chat.Remote](),
	bind[domain.IPinGateway, *chat.Remote](),
	bind[domain.ILeaseGateway, *chat.Remote](),
	bind[domain.IStepGateway, *chat.Remote](),
	bind[domain.IJobGateway, *chat.Remote](),
	bind[domain.IConsolidationGateway, *chat.Remote](),
	bind[domain.IUnreadGateway, *chat.Remote](),
	bind[domain.ITraceLinkGateway, *chat.Remote](),
	bind[domain.IScoreQueueGateway, *chat.Remote](),
	bind[domain.IFileGateway, *file.Remote](),
	bind[domain.IMemoryGateway, *memory.Remote](),
	bind[domain.IRecallGateway, *memory.Remote](),
)
