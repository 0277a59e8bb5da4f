package chats

import (
	"errors"
	"fmt"
	"slices"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// idempotencyConflict is ErrIdempotencyConflict, naming the draft at fault.
func idempotencyConflict(index int) error {
	return domain.ErrIdempotencyConflict.Saying("messages[%d].externalId already names a message with another role or content.", index)
}

// uniqueDrafts is a request's drafts with each external id kept once. A repeat
// within a request is treated as a repeat across requests is.
type uniqueDrafts struct {
	drafts []domain.Draft
	// places gives, for each draft of the request, its place in drafts.
	places []int
}

func withoutRepeats(drafts []domain.Draft) (uniqueDrafts, error) {
	unique := uniqueDrafts{drafts: make([]domain.Draft, 0, len(drafts)), places: make([]int, len(drafts))}
	seen := map[string]int{}
	for i, draft := range drafts {
		place, repeated := seen[draft.ExternalID]
		switch {
		case !repeated:
			place = len(unique.drafts)
			unique.drafts = append(unique.drafts, draft)
		case draft.Role != unique.drafts[place].Role || !draft.Content.Equal(unique.drafts[place].Content):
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
func (u uniqueDrafts) expand(appended []domain.Appended) []domain.Appended {
	answers := make([]domain.Appended, len(u.places))
	for i, place := range u.places {
		answers[i] = appended[place]
		if appended[place].Outcome == domain.Stored {
			appended[place].Outcome = domain.Repeated
		}
	}
	return answers
}

// blame makes a gateway's refusal name the draft by its place in the request.
func (u uniqueDrafts) blame(err error) error {
	if conflict, ok := errors.AsType[domain.ConflictError](err); ok {
		return idempotencyConflict(slices.Index(u.places, conflict.Draft))
	}
	if refusal, ok := errors.AsType[domain.DraftError](err); ok {
		return apperr.Field(fmt.Sprintf("messages[%d].%s", slices.Index(u.places, refusal.Draft), refusal.Field), "%s", refusal.Reason)
	}
	return err
}
