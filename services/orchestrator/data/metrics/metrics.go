// Package metrics counts the orchestrator's work in Prometheus.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// Gateway is a [domain.IMetricsGateway].
type Gateway struct {
	openTurns  prometheus.Gauge
	turns      *prometheus.HistogramVec
	degraded   *prometheus.CounterVec
	modelCalls *prometheus.CounterVec
	tokens     *prometheus.CounterVec
	firstToken *prometheus.HistogramVec
	toolCalls  *prometheus.CounterVec
	jobs       *prometheus.CounterVec
	proposals  *prometheus.CounterVec
}

// New registers the orchestrator's metrics.
func New(registry prometheus.Registerer) *Gateway {
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help string, labels ...string) *prometheus.HistogramVec {
		buckets := prometheus.ExponentialBuckets(0.05, 2, 13)
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	return &Gateway{
		openTurns:  factory.NewGauge(prometheus.GaugeOpts{Name: "threadkeep_turns_open", Help: "Turns running now."}),
		turns:      seconds("threadkeep_turn_duration_seconds", "Length of turns, by how they ended.", "outcome"),
		degraded:   counter("threadkeep_turn_degraded_total", "Turns that had to do without something.", "part"),
		modelCalls: counter("threadkeep_model_calls_total", "Attempts at a completion.", "provider", "model", "outcome"),
		tokens:     counter("threadkeep_model_tokens_total", "Tokens spent. Input includes the cache counts.", "provider", "model", "type"),
		firstToken: seconds("threadkeep_model_first_token_seconds", "Time from a model call to its first text.", "provider", "model"),
		toolCalls:  counter("threadkeep_tool_calls_total", "Tool calls, from turns and from outside.", "tool", "outcome"),
		jobs:       counter("threadkeep_model_jobs_total", "Background model jobs.", "job_name", "outcome"),
		proposals:  counter("threadkeep_fact_proposals_total", "Facts that a model proposed, by what became of them.", "outcome"),
	}
}

// TurnOpened implements [domain.IMetricsGateway].
func (g *Gateway) TurnOpened() { g.openTurns.Inc() }

// TurnClosed implements [domain.IMetricsGateway].
func (g *Gateway) TurnClosed(outcome domain.Outcome, degraded []string, took time.Duration) {
	g.openTurns.Dec()
	g.turns.WithLabelValues(string(outcome)).Observe(took.Seconds())
	for _, part := range degraded {
		g.degraded.WithLabelValues(part).Inc()
	}
}

// ModelCalled implements [domain.IMetricsGateway].
func (g *Gateway) ModelCalled(model domain.Model, outcome domain.Outcome, usage domain.Usage) {
	g.modelCalls.WithLabelValues(string(model.Provider), model.Name, string(outcome)).Inc()
	for kind, count := range map[string]int{
		"input":       usage.InputTokens,
		"output":      usage.OutputTokens,
		"cache_read":  usage.CacheReadTokens,
		"cache_write": usage.CacheWriteTokens,
	} {
		// The counts are the provider's, and a counter panics if it is lowered.
		g.tokens.WithLabelValues(string(model.Provider), model.Name, kind).Add(float64(max(count, 0)))
	}
}

// FirstToken implements [domain.IMetricsGateway].
func (g *Gateway) FirstToken(model domain.Model, after time.Duration) {
	g.firstToken.WithLabelValues(string(model.Provider), model.Name).Observe(after.Seconds())
}

// ToolCalled implements [domain.IMetricsGateway].
func (g *Gateway) ToolCalled(name string, outcome domain.Outcome) {
	g.toolCalls.WithLabelValues(name, string(outcome)).Inc()
}

// JobEnded implements [domain.IMetricsGateway].
func (g *Gateway) JobEnded(name string, outcome domain.Outcome) {
	g.jobs.WithLabelValues(name, string(outcome)).Inc()
}

// FactsProposed implements [domain.IMetricsGateway].
func (g *Gateway) FactsProposed(outcome string, count int) {
	g.proposals.WithLabelValues(outcome).Add(float64(count))
}
