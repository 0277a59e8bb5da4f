package tracing

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	// FlushPause is how long spans gather between batches.
	FlushPause = 500 * time.Millisecond
	linger     = time.Second

	maxBufferBytes = 32 << 20
	// maxBatchBytes stays well below the 16 MB at which Langfuse starts to complain.
	maxBatchBytes = 2 << 20
)

// Sink is where spans go.
type Sink interface {
	// Write does its own retrying. After an error the batch is lost.
	Write(ctx context.Context, batch []Record) error
}

// Buffer holds finished spans until they are flushed. When it is full, new
// spans are dropped and counted.
type Buffer struct {
	sink    Sink
	encoder Encoder

	exported prometheus.Counter
	overflow prometheus.Counter
	failed   prometheus.Counter

	mu      sync.Mutex
	waiting []*span
	bytes   int
}

// NewBuffer returns an empty buffer.
func NewBuffer(sink Sink, encoder Encoder, registry prometheus.Registerer) *Buffer {
	metrics := promauto.With(registry)
	dropped := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "threadkeep_spans_dropped_total",
		Help: "Spans that were lost, because the buffer was full or the export failed.",
	}, []string{"reason"})
	return &Buffer{
		sink: sink, encoder: encoder,
		exported: metrics.NewCounter(prometheus.CounterOpts{Name: "threadkeep_spans_exported_total", Help: "Spans that were delivered."}),
		overflow: dropped.WithLabelValues("buffer_full"),
		failed:   dropped.WithLabelValues("export_failed"),
	}
}

func (b *Buffer) add(finished *span) {
	weight := finished.weight()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bytes+weight > maxBufferBytes {
		b.overflow.Inc()
		return
	}
	b.waiting, b.bytes = append(b.waiting, finished), b.bytes+weight
}

// Flush sends what is waiting, and stops at the first batch that fails.
func (b *Buffer) Flush(ctx context.Context) error {
	for ctx.Err() == nil {
		spans := b.take()
		if len(spans) == 0 {
			return nil
		}
		batch := make([]Record, len(spans))
		for i, finished := range spans {
			batch[i] = b.encoder.encode(finished)
		}
		if err := b.write(ctx, batch); err != nil {
			b.failed.Add(float64(len(batch)))
			return err
		}
		b.exported.Add(float64(len(batch)))
	}
	return ctx.Err()
}

// write gives a batch that is under way a moment more when ctx ends, so that an
// orderly shutdown loses nothing to a healthy sink.
func (b *Buffer) write(ctx context.Context, batch []Record) error {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(linger, cancel) })()
	return b.sink.Write(lingering, batch)
}

func (b *Buffer) take() []*span {
	b.mu.Lock()
	defer b.mu.Unlock()
	count, bytes := 0, 0
	for ; count < len(b.waiting) && bytes < maxBatchBytes; count++ {
		bytes += b.waiting[count].weight()
	}
	taken := b.waiting[:count]
	// Copied, so that the sent spans' text can be freed.
	b.waiting, b.bytes = append([]*span(nil), b.waiting[count:]...), b.bytes-bytes
	return taken
}
