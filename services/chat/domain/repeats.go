package domain

import (
	"errors"
	"reflect"
	"slices"
)

// uniqueDrafts is a request's drafts with each external id kept once. A repeat
// within a request is treated as a repeat across requests is.
type uniqueDrafts struct {
	drafts []Draft
	// places gives, for each draft of the request, its place in drafts.
	places []int
}

func withoutRepeats(drafts []Draft) (uniqueDrafts, error) {
	unique := uniqueDrafts{drafts: make([]Draft, 0, len(drafts)), places: make([]int, len(drafts))}
	seen := map[string]int{}
	for i, draft := range drafts {
		place, repeated := seen[draft.ExternalID]
		switch {
		case !repeated:
			place = len(unique.drafts)
			unique.drafts = append(unique.drafts, draft)
		case draft.Role != unique.drafts[place].Role || !reflect.DeepEqual(draft.Content, unique.drafts[place].Content):
			return uniqueDrafts{}, idempotencyConflict(i)
		}
		if draft.ExternalID != "" {
			seen[draft.ExternalID] = place
		}
		unique.places[i] = place
	}
	return unique, nil
}

// expand turns the answers to the unique drafts into answers to the request's.
func (u uniqueDrafts) expand(appended []Appended) []Appended {
	answers := make([]Appended, len(u.places))
	for i, place := range u.places {
		answers[i] = appended[place]
		if appended[place].Outcome == Stored {
			appended[place].Outcome = Repeated
		}
	}
	return answers
}

// blame makes a gateway's conflict name the draft by its place in the request.
func (u uniqueDrafts) blame(err error) error {
	if conflict, ok := errors.AsType[ConflictError](err); ok {
		return idempotencyConflict(slices.Index(u.places, conflict.Draft))
	}
	return err
}
