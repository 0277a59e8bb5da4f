package memory

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/search"
)

// scrapeTimeout bounds the queries that a scrape makes.
const scrapeTimeout = 3 * time.Second

// meter implements domain.IMeter on Prometheus.
type meter struct {
	searches prometheus.Histogram
	degraded *prometheus.CounterVec
	indexed  prometheus.Counter
	lag      prometheus.Histogram
	failures prometheus.Counter
}

func newMeter(registry prometheus.Registerer) domain.IMeter {
	metrics := promauto.With(registry)
	m := &meter{
		searches: metrics.NewHistogram(prometheus.HistogramOpts{
			Name: "threadkeep_memory_search_duration_seconds", Help: "Time to answer a search, including any wait that it asked for.",
			Buckets: prometheus.ExponentialBuckets(0.002, 2, 12),
		}),
		degraded: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "threadkeep_memory_search_degraded_total", Help: "Searches that were answered without a part.",
		}, []string{"part"}),
		indexed: metrics.NewCounter(prometheus.CounterOpts{
			Name: "threadkeep_index_items_total", Help: "Messages and facts written to the index.",
		}),
		lag: metrics.NewHistogram(prometheus.HistogramOpts{
			Name: "threadkeep_index_lag_seconds", Help: "Time from a change until the index had it.",
			Buckets: prometheus.ExponentialBuckets(0.025, 2, 16),
		}),
		failures: metrics.NewCounter(prometheus.CounterOpts{
			Name: "threadkeep_index_failures_total", Help: "Indexing tasks that failed and will be tried again.",
		}),
	}
	// A series that first appears at one has no rate, so an alert would miss it.
	for _, part := range []domain.Degradation{domain.DegradedVector, domain.DegradedRerank, domain.DegradedContext, domain.DegradedIndex} {
		m.degraded.WithLabelValues(string(part))
	}
	return m
}

func (m *meter) Searched(took time.Duration, degraded []domain.Degradation) {
	m.searches.Observe(took.Seconds())
	for _, part := range degraded {
		m.degraded.WithLabelValues(string(part)).Inc()
	}
}

func (m *meter) Indexed(items int)          { m.indexed.Add(float64(items)) }
func (m *meter) CaughtUp(lag time.Duration) { m.lag.Observe(lag.Seconds()) }
func (m *meter) IndexFailed()               { m.failures.Inc() }

var (
	pendingGauge = prometheus.NewDesc("threadkeep_index_pending", "Chats and banks with changes that the index lacks.", []string{"state"}, nil)
	failedGauge  = prometheus.NewDesc("threadkeep_index_failed", "Pending chats and banks that keep failing.", []string{"state"}, nil)
	oldestGauge  = prometheus.NewDesc("threadkeep_index_oldest_pending_seconds", "Age of the oldest change that the index lacks.", []string{"state"}, nil)
	workerGauge  = prometheus.NewDesc("threadkeep_index_worker_running", "1 if any worker has been heard from lately.", nil, nil)
	queueGauge   = prometheus.NewDesc("threadkeep_queue_depth", "Indexing tasks that no worker has started.", nil, nil)
)

// backlogCollector reads the backlog at each scrape. The memory role exports it,
// since it matters most when no worker is running. If it is unknown, it is absent.
type backlogCollector struct{ memory *search.Service }

func (backlogCollector) Describe(into chan<- *prometheus.Desc) {
	for _, gauge := range []*prometheus.Desc{pendingGauge, failedGauge, oldestGauge, workerGauge} {
		into <- gauge
	}
}

func (c backlogCollector) Collect(into chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	all, err := c.memory.Backlogs(ctx)
	if err != nil {
		into <- prometheus.NewInvalidMetric(pendingGauge, err)
		return
	}
	running := 0.0
	for _, one := range all {
		state := string(one.Generation.State)
		into <- prometheus.MustNewConstMetric(pendingGauge, prometheus.GaugeValue, float64(one.Backlog.Pending), state)
		into <- prometheus.MustNewConstMetric(failedGauge, prometheus.GaugeValue, float64(one.Backlog.Failed), state)
		into <- prometheus.MustNewConstMetric(oldestGauge, prometheus.GaugeValue, one.Backlog.Oldest.Seconds(), state)
		if one.Backlog.WorkerRunning {
			running = 1
		}
	}
	into <- prometheus.MustNewConstMetric(workerGauge, prometheus.GaugeValue, running)
}

// queueCollector reads the queue's depth at each scrape.
type queueCollector struct{ queue domain.IQueueGateway }

func (queueCollector) Describe(into chan<- *prometheus.Desc) { into <- queueGauge }

func (c queueCollector) Collect(into chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	waiting, err := c.queue.Waiting(ctx)
	if err != nil {
		into <- prometheus.NewInvalidMetric(queueGauge, err)
		return
	}
	into <- prometheus.MustNewConstMetric(queueGauge, prometheus.GaugeValue, float64(waiting))
}
