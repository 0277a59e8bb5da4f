package domain

import (
	"time"
)

// IMetricsGateway counts what the orchestrator does.
type IMetricsGateway interface {
	TurnOpened()
	// TurnClosed is called once for each TurnOpened.
	TurnClosed(outcome Outcome, degraded []string, took time.Duration)
	// ModelCalled records one attempt. The outcome is a [Fault] if it failed.
	ModelCalled(model Model, outcome Outcome, usage Usage)
	FirstToken(model Model, after time.Duration)
	ToolCalled(name string, outcome Outcome)
	JobEnded(name string, outcome Outcome)
	// FactsProposed counts extracted facts by what became of them.
	FactsProposed(outcome string, count int)
}

// Outcome is how a piece of work ended.
type Outcome string

// The outcomes.
const (
	OutcomeOK        Outcome = "ok"
	OutcomeFailed    Outcome = "failed"
	OutcomeCancelled Outcome = "cancelled"
	// OutcomeReplayed is a retried turn that got the reply of an earlier request.
	OutcomeReplayed Outcome = "replayed"
)

// OutcomeOf returns the outcome of work that ended with err.
func OutcomeOf(err error) Outcome {
	if err != nil {
		return OutcomeFailed
	}
	return OutcomeOK
}
