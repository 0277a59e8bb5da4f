package langfusetest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

const maxPage = 1000

type observation struct {
	ID        string    `json:"id"`
	TraceID   string    `json:"traceId"`
	UserID    string    `json:"userId"`
	SessionID string    `json:"sessionId"`
	StartTime time.Time `json:"startTime"`
}

func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "50"))
	if err != nil || limit > maxPage {
		http.Error(w, "bad limit", http.StatusBadRequest)
		return
	}
	listed := []observation{}
	for _, span := range s.Spans() {
		// Times come back in whole milliseconds.
		row := observation{
			ID: span.SpanID, TraceID: span.TraceID, StartTime: span.Start.UTC().Truncate(time.Millisecond),
			UserID: span.Attributes["langfuse.user.id"], SessionID: span.Attributes["langfuse.session.id"],
		}
		if row.ID > query.Get("cursor") && row.matches(query) {
			listed = append(listed, row)
		}
	}
	slices.SortFunc(listed, func(a, b observation) int { return cmp.Compare(a.ID, b.ID) })
	meta := map[string]string{}
	if len(listed) > limit {
		listed, meta["cursor"] = listed[:limit], listed[limit-1].ID
	}
	// A deletion takes effect after the next list, so a client that does not look again is misled.
	if Mode(s.mode.Load()) != Backlogged {
		s.finishDeleting()
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": listed, "meta": meta})
}

func (o observation) matches(query url.Values) bool {
	for name, value := range map[string]string{"traceId": o.TraceID, "userId": o.UserID, "sessionId": o.SessionID} {
		if query.Has(name) && query.Get(name) != value {
			return false
		}
	}
	from, _ := time.Parse(time.RFC3339, query.Get("fromStartTime"))
	before, _ := time.Parse(time.RFC3339, query.Get("toStartTime"))
	return !o.StartTime.Before(from) && (before.IsZero() || o.StartTime.Before(before))
}

func listProjects(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, `{"data":[{"id":"`+ProjectID+`","name":"Test","organization":{"id":"org-1","name":"Test"},"metadata":{}}]}`)
}

func (s *Server) delete(w http.ResponseWriter, r *http.Request) {
	var request struct {
		TraceIDs []string `json:"traceIds"`
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || len(request.TraceIDs) == 0 || len(request.TraceIDs) > maxPage {
		http.Error(w, "traceIds must hold 1 to 1000 ids", http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deletions++
	s.doomed = append(s.doomed, request.TraceIDs...)
	_, _ = io.WriteString(w, `{"message":"Traces deleted successfully"}`)
}

func (s *Server) finishDeleting() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spans = slices.DeleteFunc(s.spans, func(span Span) bool { return slices.Contains(s.doomed, span.TraceID) })
	s.scores = slices.DeleteFunc(s.scores, func(score Score) bool { return slices.Contains(s.doomed, score.TraceID) })
	s.doomed = nil
}
