package domain

import (
	"time"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
)

// StatusInput narrows a status. An empty id means any.
type StatusInput struct {
	AgentID string `json:"agentId"`
	UserID  string `json:"userId"`
}

// Progress is how far one generation has got with a scope.
type Progress struct {
	Generation Generation
	Counts     Counts
	Backlog    Backlog
}

// Backlog counts the chats and banks that have changes which a generation lacks.
type Backlog struct {
	Pending int64
	// Failed is the part of Pending that has failed several times in a row.
	Failed int64
	Oldest time.Duration
	// WorkerRunning is true if any worker has been heard from lately.
	WorkerRunning bool
}

// Status is the state of a scope's memory.
type Status struct {
	// Serving is the generation that answers searches.
	Serving Progress
	// Rebuild is the generation that is filling beside it, if there is one.
	Rebuild *Progress
	// Degraded lists what searches have lately gone without.
	Degraded []Degradation
	// Banks counts the active facts in the chat store, indexed or not.
	Banks    []fact.BankStats
	Entities fact.EntityCounts
	// Documents counts those in the chat store, indexed or not.
	Documents int64
	// PendingMessages estimates those that the serving index has yet to read or to embed.
	PendingMessages  int64
	FailedExtraction *chat.FailedExtraction
}

// HeartbeatInterval is how often a worker says that it is alive.
const HeartbeatInterval = 2 * time.Second
