package search

import (
	"cmp"
	"context"
	"slices"
	"time"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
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
func (s *Service) Get(ctx context.Context, caller access.Caller, in domain.GetInput) (domain.GetResult, error) {
	owner, err := caller.Owner(in.AgentID, in.UserID)
	if err = cmp.Or(err, domain.ValidateContext(in.Context)); err != nil {
		return domain.GetResult{}, err
	}
	owners := domain.OwnerFilter{Tenant: caller.Tenant, AgentID: owner.AgentID, UserID: owner.UserID}
	excerpts, err := s.chats.Recall(ctx, reader(owners), []chat.Window{{ChatID: in.ChatID, Seq: in.Seq, Context: in.Context}})
	if err != nil {
		return domain.GetResult{}, err
	}
	messages := excerpts[0].Messages
	at := slices.IndexFunc(messages, func(m chat.Message) bool { return m.Seq == in.Seq })
	if at < 0 {
		return domain.GetResult{}, domain.ErrMessageNotFound
	}
	return domain.GetResult{Message: fromMessage(messages[at]), Context: neighbours(messages, in.Seq)}, nil
}

// AttachContext adds each hit's neighbours. If they cannot be read, it says so, and the hits stand without them.
func (s *Service) AttachContext(ctx context.Context, owners domain.OwnerFilter, found []domain.Hit, width int) []domain.Degradation {
	var (
		windows []chat.Window
		hits    []*domain.Hit
	)
	for i, hit := range found {
		if hit.ChatID != "" {
			windows = append(windows, chat.Window{ChatID: hit.ChatID, Seq: hit.Seq, Context: width, FirstChars: readLength, Events: hit.Kind == domain.KindEvent})
			hits = append(hits, &found[i])
		}
	}
	if len(windows) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, contextTimeout)
	defer cancel()
	excerpts, err := s.chats.Recall(ctx, reader(owners), windows)
	if err != nil {
		s.log.WarnContext(ctx, "search goes on without context", "error", err)
		return []domain.Degradation{domain.DegradedContext}
	}
	for i, hit := range hits {
		hit.Context = neighbours(excerpts[i].Messages, hit.Seq)
	}
	return nil
}

// reader is a caller for whom no chat outside the scope exists.
func reader(f domain.OwnerFilter) access.Caller {
	return access.Caller{Tenant: f.Tenant, AgentID: f.AgentID, UserID: f.UserID, Trusted: true}
}

// neighbours returns the messages other than the one at seq. They are scrubbed
// before they are cut, since half a credential is no longer recognised as one.
func neighbours(messages []chat.Message, seq int64) []domain.Neighbour {
	var others []domain.Neighbour
	for _, message := range messages {
		if message.Seq != seq {
			others = append(others, abridge(fromMessage(message), neighbourLength))
		}
	}
	return others
}

func abridge(item domain.Item, characters int) domain.Neighbour {
	for offset := range item.Text {
		if characters == 0 {
			item.Text = item.Text[:offset]
			return domain.Neighbour{Item: item, Truncated: true}
		}
		characters--
	}
	return domain.Neighbour{Item: item}
}

func fromMessage(m chat.Message) domain.Item {
	return domain.Item{
		Kind: domain.KindMessage, ID: m.ID, Text: m.Content.Text, CreatedAt: m.CreatedAt,
		ChatID: m.ChatID, Seq: m.Seq, ExternalID: m.ExternalID, Role: string(m.Role), Name: m.Name,
	}.Scrubbed()
}
