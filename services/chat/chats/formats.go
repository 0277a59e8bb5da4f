package chats

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/msgformat"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// An exchange that is longer than its page is read on in this many more pages of furtherPageSize, and then cut.
	furtherPages    = 4
	furtherPageSize = 250
)

// ListExchanges is ListMessages with pages that do not part a call from its results, for converting to another format.
// A page ends before the exchange that would pass its limit. If that is its first, it holds that one whole.
func (s *Service) ListExchanges(ctx context.Context, caller access.Caller, in domain.MessageQuery) (domain.MessagePage, error) {
	var read domain.MessagePage
	limit := in.Limit
	// One more shows whether an exchange ends at the limit.
	in.Limit++
	for range 1 + furtherPages {
		page, err := s.ListMessages(ctx, caller, in)
		if err != nil {
			return domain.MessagePage{}, err
		}
		read = domain.MessagePage{Chat: page.Chat, Messages: append(read.Messages, page.Messages...), More: page.More}
		if !read.More && len(read.Messages) <= limit {
			break
		}
		if end := endOfExchange(read.Messages, limit, in.Ascending); end > 0 {
			read.Messages, read.More = read.Messages[:end], true
			break
		}
		if !read.More {
			break
		}
		if in.Limit = furtherPageSize; in.Ascending {
			in.AfterSeq = read.Messages[len(read.Messages)-1].Seq
		} else {
			in.BeforeSeq = read.Messages[len(read.Messages)-1].Seq
		}
	}
	return read, nil
}

// endOfExchange returns the last place up to limit at which an exchange ends, or else the first after it, or else 0.
func endOfExchange(messages []domain.Message, limit int, ascending bool) (end int) {
	for place := 1; place < len(messages) && (place <= limit || end == 0); place++ {
		earlier, later := messages[place-1].Neutral(), messages[place].Neutral()
		if !ascending {
			earlier, later = later, earlier
		}
		if !msgformat.SameExchange(earlier, later) {
			end = place
		}
	}
	return end
}

// ownID matches the id that a message without an external one has in the AI SDK's format.
var ownID = regexp.MustCompile(`^message-[0-9a-f-]{36}`)

// RefuseListed refuses a draft that was read from this very chat under such an id, and so would be stored twice.
func (s *Service) RefuseListed(ctx context.Context, caller access.Caller, in domain.Append) error {
	for i, draft := range in.Drafts {
		id := ownID.FindString(draft.ExternalID)
		if id == "" {
			continue
		}
		switch _, err := s.GetMessage(ctx, caller, domain.MessageRef{ChatID: in.ChatID, MessageID: id}); {
		case err == nil:
			return apperr.Field(fmt.Sprintf("messages[%d].externalId", i), "is Threadkeep's id of a message in this chat; send only the messages after it")
		case !errors.Is(err, domain.ErrMessageNotFound):
			return err
		}
	}
	return nil
}
