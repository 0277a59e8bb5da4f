package logs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

// DecisionSchema marks a file of decision state.
const DecisionSchema = "persistent_chat_decision_state_v1"

// closedStatuses are the free-text statuses that mean that a thread is over.
var closedStatuses = []string{"closed", "done", "complete", "completed", "resolved", "superseded", "cancelled", "canceled", "rejected", "abandoned"}

// Decisions ignores the file's own time. It moves with every save, and would
// make an unchanged thread look new.
func Decisions(record []byte) (found transcript.Content, err error) {
	var state struct {
		Threads []json.RawMessage `json:"active_threads"`
		Files   []struct {
			Path, Note string
			Updated    transcript.Moment
		} `json:"file_facts"`
	}
	if err := json.Unmarshal(record, &state); err != nil {
		return found, err
	}
	for i, thread := range state.Threads {
		fact, err := toDecision(thread)
		if err := cmp.Or(err, found.AddFact(fact)); err != nil {
			return found, fmt.Errorf("active_threads[%d]: %w", i, err)
		}
	}
	for i, file := range state.Files {
		fact := transcript.Fact{Key: file.Path, Text: labelled(file.Path, file.Note), CreatedAt: file.Updated.Time}
		if err := found.AddFact(fact); err != nil {
			return found, fmt.Errorf("file_facts[%d]: %w", i, err)
		}
	}
	return found, nil
}

// toDecision makes the text of the topic and the conclusion, and the details of all the rest.
func toDecision(raw json.RawMessage) (transcript.Fact, error) {
	var thread struct {
		Key                       transcript.Label
		Topic, Conclusion, Status string
		Created, Updated          transcript.Moment
		SupersededAt              transcript.Moment `json:"superseded_at"`
	}
	details := map[string]json.RawMessage{}
	if err := cmp.Or(json.Unmarshal(raw, &thread), json.Unmarshal(raw, &details)); err != nil {
		return transcript.Fact{}, errors.New(transcript.Explain(err).Error())
	}
	for _, used := range []string{"key", "topic", "conclusion"} {
		delete(details, used)
	}
	if !thread.SupersededAt.IsZero() || slices.Contains(closedStatuses, strings.ToLower(strings.TrimSpace(thread.Status))) {
		details["state"] = json.RawMessage(`"closed"`)
	}
	encoded, err := json.Marshal(details)
	return transcript.Fact{
		Key: string(thread.Key), Decision: true, Text: labelled(thread.Topic, thread.Conclusion), Details: encoded,
		CreatedAt: transcript.FirstKnown(thread.Updated, thread.Created),
	}, err
}

func labelled(subject, statement string) string {
	if subject == "" || statement == "" {
		return subject + statement
	}
	return subject + ": " + statement
}
