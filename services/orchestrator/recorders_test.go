package orchestrator_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// remembered is the one message that a memoryRecorder holds.
var remembered = memory.Item{
	Kind: memory.KindMessage, ID: "message-1", ChatID: "chat-1", Seq: 3, ExternalID: "D1:3", Role: "user",
	Text: "I now work at Birch.", CreatedAt: time.Date(2024, 5, 7, 9, 0, 0, 0, time.UTC),
}

// memoryRecorder notes what it is asked.
type memoryRecorder struct {
	mu       sync.Mutex
	searches []memory.SearchInput
	recalls  []memory.ContextInput
	block    memory.ContextResult
	// err, if set, is every answer. text, if set, replaces that of remembered.
	err  error
	text string
}

func (m *memoryRecorder) item() memory.Item {
	item := remembered
	if m.text != "" {
		item.Text = m.text
	}
	return item
}

func (m *memoryRecorder) Search(_ context.Context, _ access.Caller, in memory.SearchInput) (memory.SearchResult, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.searches = append(m.searches, in)
	return memory.SearchResult{Hits: []memory.Hit{{Item: m.item()}}}, m.err
}

func (m *memoryRecorder) Context(_ context.Context, _ access.Caller, in memory.ContextInput) (memory.ContextResult, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recalls = append(m.recalls, in)
	return m.block, m.err
}

func (m *memoryRecorder) lastRecall() memory.ContextInput {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.recalls[len(m.recalls)-1]
}

func (m *memoryRecorder) Get(_ context.Context, _ access.Caller, in memory.GetInput) (memory.GetResult, error) {
	if in.ChatID != remembered.ChatID || in.UserID != "ana" {
		return memory.GetResult{}, errors.Join(m.err, chat.ErrMessageNotFound)
	}
	return memory.GetResult{Message: m.item()}, m.err
}

func (m *memoryRecorder) searched() []memory.SearchInput {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.searches)
}

// traceRecorder keeps ended spans, in the order in which they ended.
type traceRecorder struct {
	mu    sync.Mutex
	spans []recordedSpan
}

type recordedSpan struct {
	domain.Trace
	domain.SpanStart
	domain.SpanResult

	into *traceRecorder
}

func (r *traceRecorder) Start(trace domain.Trace, root domain.SpanStart) domain.ISpan {
	return recordedSpan{Trace: trace, SpanStart: root, into: r}
}

func (s recordedSpan) Child(start domain.SpanStart) domain.ISpan { return s.into.Start(s.Trace, start) }

func (s recordedSpan) End(result domain.SpanResult) {
	s.into.mu.Lock()
	defer s.into.mu.Unlock()
	s.SpanResult = result
	s.into.spans = append(s.into.spans, s)
}

func (r *traceRecorder) of(kind domain.SpanKind) []recordedSpan {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.spans), func(s recordedSpan) bool { return s.Kind != kind })
}
