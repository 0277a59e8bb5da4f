// Package tracing records spans in Langfuse's vocabulary, and sends them to
// Langfuse or to a file without ever making a turn wait.
package tracing

import (
	"crypto/rand"
	"encoding/hex"
	"time"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// Gateway implements domain.ITraceGateway.
type Gateway struct {
	buffer *Buffer
}

// NewGateway returns a gateway that leaves finished spans in the buffer.
func NewGateway(buffer *Buffer) *Gateway { return &Gateway{buffer: buffer} }

// Start implements domain.ITraceGateway.
func (g *Gateway) Start(trace domain.Trace, root domain.SpanStart) domain.ISpan {
	return &span{
		buffer: g.buffer, trace: trace, traceName: root.Name, root: true,
		id: newSpanID(), parentID: trace.ParentSpanID, start: root, started: time.Now(),
	}
}

// span only takes notes. Encoding and redacting happen off the turn's path.
type span struct {
	buffer    *Buffer
	trace     domain.Trace
	traceName string
	root      bool

	id, parentID   string
	start          domain.SpanStart
	result         domain.SpanResult
	started, ended time.Time
}

func (s *span) Child(start domain.SpanStart) domain.ISpan {
	return &span{
		buffer: s.buffer, trace: s.trace, traceName: s.traceName,
		id: newSpanID(), parentID: s.id, start: start, started: time.Now(),
	}
}

func (s *span) End(result domain.SpanResult) {
	s.result, s.ended = result, time.Now()
	s.buffer.add(s)
}

// weight is roughly the bytes that the span keeps alive.
func (s *span) weight() int {
	const overhead = 1024
	weight := overhead + len(s.start.Input) + len(s.result.Output)
	if request := s.start.Request; request != nil {
		weight += len(request.System)
		for _, message := range request.Messages {
			for _, part := range message.Parts {
				weight += len(part.Text) + len(part.URL) + len(part.Call.Arguments)
			}
		}
	}
	return weight
}

func newSpanID() string {
	var id [8]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return hex.EncodeToString(id[:])
}
