// Package scores sends the feedback on messages to the trace store, as scores on their traces.
package scores

import (
	"context"
	"errors"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

const (
	tasksAtOnce = 20
	// retryAfter is how soon a task that was not settled is claimed again.
	retryAfter = 10 * time.Second
	// traceWait is how long a turn's trace may take to appear in the store.
	traceWait = 2 * time.Minute
)

// Sender works through the chat store's queue, so feedback survives a restart and an outage.
type Sender struct {
	Queue    domain.IScoreQueueGateway
	Messages domain.IMessageGateway
	// Store is nil where scores are kept nowhere.
	Store domain.IScoreGateway
}

// SendDue sends the scores that are due, and deletes those that were taken back.
func (s Sender) SendDue(ctx context.Context) error {
	for {
		tasks, err := s.Queue.ClaimScores(ctx, chat.ScoreClaim{Limit: tasksAtOnce, Lease: retryAfter})
		for _, task := range tasks {
			done, failure := s.send(ctx, task)
			if failure == nil && done {
				failure = s.Queue.SettleScore(ctx, task)
			}
			err = errors.Join(err, failure)
		}
		if err != nil || len(tasks) < tasksAtOnce {
			return err
		}
	}
}

func (s Sender) send(ctx context.Context, task chat.ScoreTask) (done bool, _ error) {
	switch {
	case s.Store == nil:
		return true, nil
	case task.Remove:
		return true, s.Store.DeleteScore(ctx, task.ScoreID())
	}
	page, err := s.Messages.ListMessages(ctx, access.TenantCaller(task.Tenant), chat.MessageQuery{
		ChatID: task.ChatID, Kinds: chat.AllKinds(), AllBranches: true, AfterSeq: task.Seq - 1, BeforeSeq: task.Seq + 1, Limit: 1, FirstChars: 1,
	})
	if errors.Is(err, chat.ErrChatNotFound) || err == nil && (len(page.Messages) == 0 || page.Messages[0].Feedback == nil) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	m := page.Messages[0]
	score := domain.Score{ID: task.ScoreID(), TraceID: m.TraceID, Up: m.Feedback.Rating == chat.RatingUp}
	switch ours, err := s.Store.Holds(ctx, domain.SpanSelection{Tenant: task.Tenant, ChatID: task.ChatID, TraceID: m.TraceID}); {
	case err != nil:
		return false, err
	case ours:
		// A delete or an erasure finds a score only through the chat's spans. Without them, the user's words would stay for ever.
		score.Comment = m.Feedback.Comment
	case m.Budget != nil && time.Since(m.CreatedAt) < traceWait:
		return false, nil
	}
	return true, s.Store.PutScore(ctx, score)
}
