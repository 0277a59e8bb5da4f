package langfusetest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
)

// Score is a score, as it arrived.
type Score struct {
	ID, TraceID, SessionID, Name, DataType, Comment, Environment string

	Value json.RawMessage
}

// problem applies the rules of Langfuse's PostScoresBody that concern a score on a trace.
func (s Score) problem() string {
	var number float64
	isNumber := json.Unmarshal(s.Value, &number) == nil
	switch {
	case s.Name == "" || s.Value == nil:
		return "name and value are required"
	case (s.TraceID == "") == (s.SessionID == ""):
		return "provide exactly one of traceId and sessionId"
	case !slices.Contains([]string{"", "NUMERIC", "CATEGORICAL", "BOOLEAN", "CORRECTION", "TEXT"}, s.DataType):
		return "invalid dataType"
	case s.DataType == "BOOLEAN" && (!isNumber || number != 0 && number != 1):
		return "value must be a number equal to either 0 or 1 for data type BOOLEAN"
	case s.DataType != "" && isNumber != (s.DataType == "NUMERIC" || s.DataType == "BOOLEAN"):
		return "value does not match dataType"
	}
	return ""
}

func (s *Server) putScore(w http.ResponseWriter, r *http.Request) {
	var score Score
	if json.NewDecoder(r.Body).Decode(&score) != nil || score.problem() != "" {
		http.Error(w, cmp.Or(score.problem(), "invalid request data"), http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scores = append(slices.DeleteFunc(s.scores, func(old Score) bool { return old.ID == score.ID }), score)
	_ = json.NewEncoder(w).Encode(map[string]string{"id": score.ID})
}

// deleteScore only queues the deletion, which takes effect when the scores are next read.
func (s *Server) deleteScore(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.doomedScores = append(s.doomedScores, r.PathValue("id"))
	w.WriteHeader(http.StatusAccepted)
	_, _ = io.WriteString(w, `{"message":"Score deletion queued successfully"}`)
}

// Scores returns the stored scores, in order of arrival.
func (s *Server) Scores() []Score {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scores = slices.DeleteFunc(s.scores, func(score Score) bool { return slices.Contains(s.doomedScores, score.ID) })
	s.doomedScores = nil
	return slices.Clone(s.scores)
}
