package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Extraction is a [domain.IExtractionMeter].
type Extraction struct{ proposals *prometheus.CounterVec }

// NewExtraction registers the metrics of fact extraction.
func NewExtraction(registry prometheus.Registerer) *Extraction {
	return &Extraction{promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "threadkeep_fact_proposals_total", Help: "Facts that a model proposed, by what became of them.",
	}, []string{"outcome"})}
}

// Proposed implements [domain.IExtractionMeter].
func (e *Extraction) Proposed(outcome string, count int) {
	e.proposals.WithLabelValues(outcome).Add(float64(count))
}
