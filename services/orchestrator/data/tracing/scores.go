package tracing

import (
	"context"
	"net/http"
	"net/url"

	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// ScoreName is what Langfuse calls a message's feedback.
const ScoreName = "user-feedback"

// Scores is a domain.IScoreGateway on Langfuse.
type Scores struct {
	Langfuse    *Langfuse
	Content     Content
	Environment string
}

type scoreBody struct {
	ID          string `json:"id"`
	TraceID     string `json:"traceId"`
	Name        string `json:"name"`
	DataType    string `json:"dataType"`
	Value       int    `json:"value"`
	Comment     string `json:"comment,omitempty"`
	Environment string `json:"environment"`
}

// Holds implements domain.IScoreGateway.
func (s Scores) Holds(ctx context.Context, selection domain.SpanSelection) (bool, error) {
	wanted := toFilter(selection)
	page, err := s.Langfuse.list(ctx, wanted, "")
	for _, span := range page.Data {
		if wanted.matches(span.spanKey) {
			return true, nil
		}
	}
	return false, err
}

// PutScore implements domain.IScoreGateway. Langfuse takes a boolean as the number 0 or 1.
func (s Scores) PutScore(ctx context.Context, score domain.Score) error {
	body := scoreBody{
		ID: score.ID, TraceID: score.TraceID, Name: ScoreName, DataType: "BOOLEAN", Comment: s.Content.text(score.Comment), Environment: s.Environment,
	}
	if score.Up {
		body.Value = 1
	}
	return s.Langfuse.call(ctx, http.MethodPost, "/scores", body, nil)
}

// DeleteScore implements domain.IScoreGateway.
func (s Scores) DeleteScore(ctx context.Context, id string) error {
	return s.Langfuse.call(ctx, http.MethodDelete, "/scores/"+url.PathEscape(id), nil, nil)
}
