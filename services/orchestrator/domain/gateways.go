package domain

import (
	"context"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	agent "github.com/threadkeep/threadkeep/services/agent/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	file "github.com/threadkeep/threadkeep/services/file/domain"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
)

// IAgentGateway tells a turn or a job how its agent is set up.
type IAgentGateway interface {
	Setup(ctx context.Context, caller access.Caller, in agent.SetupQuery) (agent.Setup, error)
}

// IPauseGateway keeps what a turn needs to go on after its caller has run some tools.
type IPauseGateway interface {
	SetPaused(ctx context.Context, caller access.Caller, in agent.PausedTurn) error
	Paused(ctx context.Context, caller access.Caller, chatID string) (agent.PausedTurn, error)
}

// IEndingGateway finds a chat by digests of its last messages.
type IEndingGateway interface {
	SetEndings(ctx context.Context, caller access.Caller, in agent.Endings) error
	ChatsByEnding(ctx context.Context, caller access.Caller, in agent.EndingQuery) ([]string, error)
}

// IUsageGateway counts turns and tokens.
type IUsageGateway interface {
	Charge(ctx context.Context, caller access.Caller, in agent.Charge) error
}

// IChatGateway finds, opens and names chats, and moves their heads.
type IChatGateway interface {
	CreateChat(ctx context.Context, caller access.Caller, in chat.NewChat) (chat.OpenedChat, error)
	GetChat(ctx context.Context, caller access.Caller, in chat.ChatRef) (chat.Chat, error)
	ListChats(ctx context.Context, caller access.Caller, in chat.ChatQuery) (chat.ChatPage, error)
	MoveHead(ctx context.Context, caller access.Caller, in chat.HeadMove) error
	NameChat(ctx context.Context, caller access.Caller, in chat.DerivedTitle) error
}

// IConversationGateway is what only the simple chat API needs of chats.
type IConversationGateway interface {
	ListChats(ctx context.Context, caller access.Caller, in chat.ChatQuery) (chat.ChatPage, error)
	DeleteChat(ctx context.Context, caller access.Caller, in chat.ChatRef) error
	HandOff(ctx context.Context, caller access.Caller, in chat.Handoff) (chat.Chat, error)
}

// IMessageGateway writes and reads a chat's messages.
type IMessageGateway interface {
	Append(ctx context.Context, caller access.Caller, in chat.Append) ([]chat.Appended, error)
	ListMessages(ctx context.Context, caller access.Caller, in chat.MessageQuery) (chat.MessagePage, error)
}

// IPinGateway reads what a chat has pinned.
type IPinGateway interface {
	Pins(ctx context.Context, caller access.Caller, in chat.ChatRef) ([]chat.Pin, error)
}

// IFileGateway reads uploads for a prompt.
type IFileGateway interface {
	Contents(ctx context.Context, caller access.Caller, in file.ContentQuery) ([]file.Content, error)
}

// ILeaseGateway lets one replica at a time run a turn, or a job, in a chat.
type ILeaseGateway interface {
	AcquireLease(ctx context.Context, caller access.Caller, in chat.ChatLease) (chat.LeaseState, error)
	RenewLease(ctx context.Context, caller access.Caller, in chat.ChatLease) (chat.LeaseState, error)
	ReleaseLease(ctx context.Context, caller access.Caller, in chat.ChatLease) error
	CancelTurn(ctx context.Context, caller access.Caller, in chat.ChatRef) (*chat.ActiveTurn, error)
}

// IStepGateway carries a running turn's events between replicas.
type IStepGateway interface {
	AddSteps(ctx context.Context, caller access.Caller, in chat.NewSteps) (watched bool, err error)
	Steps(ctx context.Context, caller access.Caller, in chat.StepQuery) (chat.StepPage, error)
}

// IJobGateway is the chat store's queue of jobs.
type IJobGateway interface {
	QueueCompaction(ctx context.Context, caller access.Caller, in chat.Compaction) error
	ClaimJob(ctx context.Context, in chat.JobClaim) ([]chat.Job, error)
	SettleJob(ctx context.Context, in chat.JobResult) error
}

// IConsolidationGateway queues consolidations and reports their progress.
type IConsolidationGateway interface {
	Consolidate(ctx context.Context, caller access.Caller, in chat.NewConsolidation) (chat.Consolidation, error)
	GetConsolidation(ctx context.Context, caller access.Caller, in chat.ConsolidationRef) (chat.Consolidation, error)
}

// IUnreadGateway records the messages that extraction has skipped.
type IUnreadGateway interface {
	NextUnread(ctx context.Context, caller access.Caller, in chat.UnreadRange) (chat.UnreadRange, error)
	SetUnread(ctx context.Context, caller access.Caller, in chat.UnreadRange) error
}

// IFactGateway is what the brain tools need of the fact store. It offers no way to write a shared bank.
type IFactGateway interface {
	Retain(ctx context.Context, caller access.Caller, in fact.RetainInput) (fact.WriteResult, error)
	Forget(ctx context.Context, caller access.Caller, in fact.ForgetInput) (fact.ForgetResult, error)
}

// IEntityGateway walks the relations of facts.
type IEntityGateway interface {
	Walk(ctx context.Context, caller access.Caller, in fact.Walk) (fact.Neighbourhood, error)
}

// IExtractionGateway is what extraction needs of the fact store.
type IExtractionGateway interface {
	KnownFacts(ctx context.Context, caller access.Caller, in fact.KnownFactsQuery) ([]fact.Fact, error)
	ExtractedThrough(ctx context.Context, caller access.Caller, in chat.ChatRef) (int64, error)
	StoreExtracted(ctx context.Context, caller access.Caller, in fact.ExtractedFacts) ([]fact.ProposalResult, error)
}

// IRemovalGateway is what deleting traces needs of the chat store.
type IRemovalGateway interface {
	ClaimRemovals(ctx context.Context, in chat.RemovalClaim) ([]chat.Removal, error)
	SettleRemovals(ctx context.Context, in chat.RemovalAck) error
	AcquireJob(ctx context.Context, in chat.JobLease) (bool, error)
	ReleaseJob(ctx context.Context, in chat.JobLease) error
}

// IScoreQueueGateway is the chat store's list of the feedback that the trace store has yet to hear of.
type IScoreQueueGateway interface {
	ClaimScores(ctx context.Context, in chat.ScoreClaim) ([]chat.ScoreTask, error)
	SettleScore(ctx context.Context, in chat.ScoreTask) error
}

// IMemoryGateway is what the brain tools need of memory.
type IMemoryGateway interface {
	Search(ctx context.Context, caller access.Caller, in memory.SearchInput) (memory.SearchResult, error)
	Get(ctx context.Context, caller access.Caller, in memory.GetInput) (memory.GetResult, error)
}

// IRecallGateway writes the memory block of a turn's prompt.
type IRecallGateway interface {
	Context(ctx context.Context, caller access.Caller, in memory.ContextInput) (memory.ContextResult, error)
}
