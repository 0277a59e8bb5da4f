// Package queue carries indexing tasks over asynq.
//
// The chat store's record of pending work does the retrying, so a task has no
// retries, id or unique lock of its own: each of those can silently drop work.
package queue

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/threadkeep/threadkeep/services/memory/domain"
)

const (
	queueName = "threadkeep-memory"
	taskType  = "memory:derive"
	// TaskTimeout leaves a slow model time for the longest message.
	TaskTimeout = 10 * time.Minute
)

// Gateway implements domain.IQueueGateway.
type Gateway struct {
	redis  redis.UniversalClient
	client *asynq.Client
}

// New returns the queue on a Redis server. The caller closes the client.
func New(client redis.UniversalClient) *Gateway {
	return &Gateway{redis: client, client: asynq.NewClientFromRedisClient(client)}
}

// Enqueue hands a task to the next free worker.
func (g *Gateway) Enqueue(ctx context.Context, task domain.Task) error {
	payload, err := json.Marshal(task)
	if err != nil {
		return err
	}
	_, err = g.client.EnqueueContext(ctx, asynq.NewTask(taskType, payload), asynq.Queue(queueName), asynq.MaxRetry(0), asynq.Timeout(TaskTimeout))
	if err != nil {
		return fmt.Errorf("queue a task: %w", err)
	}
	return nil
}

// Waiting reads asynq's list itself. Its Inspector knows only queues that a
// client has announced, and a client announces once, so an emptied Redis would
// hide the queue until a restart.
func (g *Gateway) Waiting(ctx context.Context) (int, error) {
	waiting, err := g.redis.LLen(ctx, "asynq:{"+queueName+"}:pending").Result()
	if err != nil {
		return 0, fmt.Errorf("read the queue: %w", err)
	}
	return int(waiting), nil
}
