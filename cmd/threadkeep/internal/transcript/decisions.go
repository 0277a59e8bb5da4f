package transcript

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const decisionSchema = "persistent_chat_decision_state_v1"

// closedStatuses are the free-text statuses that mean that a thread is over.
var closedStatuses = []string{"closed", "done", "complete", "completed", "resolved", "superseded", "cancelled", "canceled", "rejected", "abandoned"}

// readDecisions ignores the file's own time. It moves with every save, and would
// make an unchanged thread look new.
func readDecisions(record []byte) (found content, err error) {
	var state struct {
		Threads []json.RawMessage `json:"active_threads"`
		Files   []struct {
			Path, Note string
			Updated    moment
		} `json:"file_facts"`
	}
	if err := json.Unmarshal(record, &state); err != nil {
		return found, err
	}
	for i, thread := range state.Threads {
		fact, err := toDecision(thread)
		if err := cmp.Or(err, found.addFact(fact)); err != nil {
			return found, fmt.Errorf("active_threads[%d]: %w", i, err)
		}
	}
	for i, file := range state.Files {
		fact := Fact{Key: file.Path, Text: labelled(file.Path, file.Note), CreatedAt: file.Updated.Time}
		if err := found.addFact(fact); err != nil {
			return found, fmt.Errorf("file_facts[%d]: %w", i, err)
		}
	}
	return found, nil
}

// toDecision makes the text of the topic and the conclusion, and the details of all the rest.
func toDecision(raw json.RawMessage) (Fact, error) {
	var thread struct {
		Key                       label
		Topic, Conclusion, Status string
		Created, Updated          moment
		SupersededAt              moment `json:"superseded_at"`
	}
	details := map[string]json.RawMessage{}
	if err := cmp.Or(json.Unmarshal(raw, &thread), json.Unmarshal(raw, &details)); err != nil {
		return Fact{}, errors.New(explain(err).Error())
	}
	for _, used := range []string{"key", "topic", "conclusion"} {
		delete(details, used)
	}
	if !thread.SupersededAt.IsZero() || slices.Contains(closedStatuses, strings.ToLower(strings.TrimSpace(thread.Status))) {
		details["state"] = json.RawMessage(`"closed"`)
	}
	encoded, err := json.Marshal(details)
	return Fact{
		Key: string(thread.Key), Decision: true, Text: labelled(thread.Topic, thread.Conclusion), Details: encoded,
		CreatedAt: firstKnown(thread.Updated, thread.Created),
	}, err
}

func labelled(subject, statement string) string {
	if subject == "" || statement == "" {
		return subject + statement
	}
	return subject + ": " + statement
}

func (c *content) addFact(fact Fact) error {
	switch {
	case fact.Key == "":
		return errors.New("the key or path is missing")
	case strings.TrimSpace(fact.Text) == "":
		c.skip(SkipEmpty)
	case utf8.RuneCountInString(fact.Text) > maxFactChars:
		return fmt.Errorf("the text is longer than %d characters", maxFactChars)
	default:
		fact.Key = fitID(fact.Key)
		c.facts = append(c.facts, fact)
	}
	return nil
}
