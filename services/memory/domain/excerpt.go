package domain

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/scrub"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// neighbourLength is where a neighbouring message is cut, in characters.
	neighbourLength = 1000
	// readLength is how much of one is read: enough to find the end of a credential that starts before the cut.
	readLength = 16 * neighbourLength
	// contextTimeout keeps a slow archive from holding up hits that are ready.
	contextTimeout = 5 * time.Second
)

// Get returns a whole message and its neighbours from the chat store. A message
// that a search in the same scope could never return is not found.
func (s *Service) Get(ctx context.Context, caller access.Caller, in GetInput) (GetResult, error) {
	owner, err := caller.Owner(in.AgentID, in.UserID)
	if err = cmp.Or(err, validateContext(in.Context)); err != nil {
		return GetResult{}, err
	}
	scope := OwnerFilter{Tenant: caller.Tenant, AgentID: owner.AgentID, UserID: owner.UserID}
	excerpts, err := s.chats.Recall(ctx, scope.reader(), []chat.Window{{ChatID: in.ChatID, Seq: in.Seq, Context: in.Context}})
	if err != nil {
		return GetResult{}, err
	}
	messages := excerpts[0].Messages
	at := slices.IndexFunc(messages, func(m chat.Message) bool { return m.Seq == in.Seq })
	if at < 0 {
		return GetResult{}, ErrMessageNotFound
	}
	return GetResult{Message: fromMessage(messages[at]), Context: neighbours(messages, in.Seq)}, nil
}

// attachContext adds each hit's neighbours. If they cannot be read, the hits stand without them.
func (s *Service) attachContext(ctx context.Context, scope OwnerFilter, result *SearchResult, width int) {
	var (
		windows []chat.Window
		hits    []*Hit
	)
	for i, hit := range result.Hits {
		if hit.Kind == KindMessage {
			windows = append(windows, chat.Window{ChatID: hit.ChatID, Seq: hit.Seq, Context: width, FirstChars: readLength})
			hits = append(hits, &result.Hits[i])
		}
	}
	if len(windows) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, contextTimeout)
	defer cancel()
	excerpts, err := s.chats.Recall(ctx, scope.reader(), windows)
	if err != nil {
		s.log.WarnContext(ctx, "search goes on without context", "error", err)
		result.Degraded = append(result.Degraded, DegradedContext)
		return
	}
	for i, hit := range hits {
		hit.Context = neighbours(excerpts[i].Messages, hit.Seq)
	}
}

// reader is a caller for whom no chat outside the scope exists.
func (s OwnerFilter) reader() access.Caller {
	return access.Caller{Tenant: s.Tenant, AgentID: s.AgentID, UserID: s.UserID}
}

// neighbours returns the messages other than the one at seq. They are scrubbed
// before they are cut, since half a credential is no longer recognised as one.
func neighbours(messages []chat.Message, seq int64) []Neighbour {
	var passages []Neighbour
	for _, message := range messages {
		if message.Seq != seq {
			passages = append(passages, abridge(fromMessage(message), neighbourLength))
		}
	}
	return passages
}

func abridge(item Item, characters int) Neighbour {
	for offset := range item.Text {
		if characters == 0 {
			item.Text = item.Text[:offset]
			return Neighbour{Item: item, Truncated: true}
		}
		characters--
	}
	return Neighbour{Item: item}
}

func fromMessage(m chat.Message) Item {
	return Item{
		Kind: KindMessage, ID: m.ID, Text: m.Content.Text, CreatedAt: m.CreatedAt,
		ChatID: m.ChatID, Seq: m.Seq, ExternalID: m.ExternalID, Role: string(m.Role), Name: m.Name,
	}.scrubbed()
}

// scrubbed is the item without credentials. Every item passes through it on its way in from the chat store.
func (i Item) scrubbed() Item {
	i.Text, i.Name = scrub.Credentials(i.Text), scrub.Credentials(i.Name)
	return i
}
