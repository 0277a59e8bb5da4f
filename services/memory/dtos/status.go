package dtos

import (
	"time"

	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// MemoryStatusQuery narrows a status to an agent, a user or both.
type MemoryStatusQuery struct {
	AgentID string `query:"agentId" minLength:"1" maxLength:"256" doc:"Any agent if omitted."`
	UserID  string `query:"userId" minLength:"1" maxLength:"256" doc:"Any user if omitted."`
}

// IndexProgress is how far one index has got.
type IndexProgress struct {
	Backend              domain.Backend `json:"backend"`
	Model                string         `json:"model" doc:"The embedding model. Empty for a backend that embeds by itself."`
	Messages             int64          `json:"messages" doc:"Messages in the index."`
	Facts                int64          `json:"facts" doc:"Facts in the index."`
	Pending              int64          `json:"pending" doc:"Chats, banks and documents with changes that the index lacks. Zero only when it has every acknowledged change."`
	Failed               int64          `json:"failed" doc:"The part of pending that has failed three times in a row. It is still retried."`
	OldestPendingSeconds float64        `json:"oldestPendingSeconds"`
	LastIndexedAt        *time.Time     `json:"lastIndexedAt,omitempty"`
}

// MemoryStatus is the state of the index that answers searches.
type MemoryStatus struct {
	IndexProgress
	Active               bool                 `json:"active" doc:"The index has been filled. False while a lost one is rebuilt."`
	Writable             bool                 `json:"writable" doc:"A worker is running, so changes reach the index."`
	Searchable           bool                 `json:"searchable" doc:"The index answers."`
	Degraded             []domain.Degradation `json:"degraded" nullable:"false" doc:"What searches have lately gone without."`
	Banks                []BankCount          `json:"banks" nullable:"false"`
	Entities             int64                `json:"entities" doc:"The names in active facts."`
	Relations            int64                `json:"relations"`
	Documents            int64                `json:"documents" doc:"In the banks that a search sees, indexed or not."`
	PendingMessages      int64                `json:"pendingMessages" doc:"About how many messages the index has yet to read or to embed."`
	LastFailedExtraction *FailedExtraction    `json:"lastFailedExtraction,omitempty" doc:"The latest failure in a chat that has not been read for facts since."`
	Rebuild              *IndexProgress       `json:"rebuild,omitempty" doc:"The index that is filling beside this one, and takes over when it is complete."`
}

// FailedExtraction says why a chat was not read for facts.
type FailedExtraction struct {
	ChatID  string    `json:"chatId"`
	Failure string    `json:"failure"`
	At      time.Time `json:"at"`
}

// BankCount counts the active facts in the banks of one sort.
type BankCount struct {
	Bank         string    `json:"bank" enum:"own,agent,user,tenant"`
	Facts        int64     `json:"facts"`
	LatestFactAt time.Time `json:"latestFactAt,omitzero" required:"false"`
}

// FromStatus returns the reply of the status route.
func FromStatus(status domain.Status) MemoryStatus {
	reply := MemoryStatus{
		IndexProgress: fromProgress(status.Serving),
		Active:        status.Serving.Generation.State == domain.Active,
		Writable:      status.Serving.Backlog.WorkerRunning,
		// An index that cannot be read has no status, but a 503.
		Searchable: true,
		Degraded:   FromDegraded(status.Degraded),
		Documents:  status.Documents,
		Entities:   status.Entities.Entities, Relations: status.Entities.Relations, PendingMessages: status.PendingMessages,
	}
	if failed := status.FailedExtraction; failed != nil {
		reply.LastFailedExtraction = &FailedExtraction{ChatID: failed.ChatID, Failure: failed.Failure, At: failed.At.UTC()}
	}
	for _, bank := range status.Banks {
		reply.Banks = append(reply.Banks, BankCount{Bank: string(bank.Bank), Facts: bank.Facts, LatestFactAt: bank.LatestAt.UTC()})
	}
	if status.Rebuild != nil {
		reply.Rebuild = new(fromProgress(*status.Rebuild))
	}
	return reply
}

func fromProgress(progress domain.Progress) IndexProgress {
	wire := IndexProgress{
		Backend: progress.Generation.Backend, Model: progress.Generation.Model.Name,
		Messages: progress.Counts.Messages, Facts: progress.Counts.Facts,
		Pending: progress.Backlog.Pending, Failed: progress.Backlog.Failed,
		OldestPendingSeconds: progress.Backlog.Oldest.Round(time.Millisecond).Seconds(),
	}
	if at := progress.Counts.LastIndexedAt; !at.IsZero() {
		wire.LastIndexedAt = new(at.UTC())
	}
	return wire
}
