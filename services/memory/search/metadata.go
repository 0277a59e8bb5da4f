package search

import (
	"context"
	"encoding/json"
	"slices"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// searchByMetadata searches the index with metadata as it is now. The index has the messages' own, but not
// yet that of the retagged ones. A chat's is read from the chat store, so changing it costs the index nothing.
func (s *Service) searchByMetadata(
	ctx context.Context, owners domain.OwnerFilter, generation domain.Generation, query domain.Query, retagged []chat.Window,
) (matches domain.Matches, err error) {
	filters := len(query.Tags.Conditions) > 0
	var current map[string]json.RawMessage
	if filters {
		if query.Tags.Conditions, err = s.withChats(ctx, owners, query.Tags.Conditions); err != nil {
			return matches, err
		}
		if current, err = s.readMetadata(ctx, owners, retagged); err != nil {
			return matches, err
		}
		query.Tags.Retagged = make(map[string][]domain.Tag, len(current))
		for id, metadata := range current {
			query.Tags.Retagged[id] = domain.TagsOf(metadata)
		}
	}
	if matches, err = s.index.Search(ctx, owners, generation, query); err != nil {
		return matches, err
	}
	if !filters {
		shown := slices.DeleteFunc(slices.Clone(retagged), func(w chat.Window) bool {
			return !slices.ContainsFunc(matches.Hits, func(hit domain.Hit) bool { return hit.ChatID == w.ChatID && hit.Seq == w.Seq })
		})
		current, err = s.readMetadata(ctx, owners, shown)
	}
	for i, hit := range matches.Hits {
		if metadata, changed := current[hit.ID]; changed {
			matches.Hits[i].Metadata = domain.ScrubbedMetadata(metadata)
		}
	}
	return matches, err
}

// withChats returns the conditions, each with the chats whose own metadata meets it.
func (s *Service) withChats(ctx context.Context, owners domain.OwnerFilter, conditions []domain.TagCondition) ([]domain.TagCondition, error) {
	query := chat.HeadingQuery{Owner: access.Filter{AgentID: owners.AgentID, UserID: owners.UserID}}
	for _, condition := range conditions {
		for _, tag := range condition.Tags {
			query.Containing = append(query.Containing, tag.Objects()...)
		}
	}
	chats, err := s.chats.Headings(ctx, reader(owners), query)
	conditions = slices.Clone(conditions)
	for _, one := range chats {
		tags := domain.TagsOf(one.Metadata)
		for i := range conditions {
			if conditions[i].MetBy(tags) {
				conditions[i].Sources = append(conditions[i].Sources, one.ID)
			}
		}
	}
	return conditions, err
}

// readMetadata returns the metadata of some messages by their ids, not yet scrubbed.
func (s *Service) readMetadata(ctx context.Context, owners domain.OwnerFilter, messages []chat.Window) (map[string]json.RawMessage, error) {
	const perRead = 200
	metadata := map[string]json.RawMessage{}
	for windows := range slices.Chunk(messages, perRead) {
		for i := range windows {
			windows[i].FirstChars, windows[i].Events = 1, true
		}
		excerpts, err := s.chats.Recall(ctx, reader(owners), windows)
		if err != nil {
			return nil, err
		}
		for _, excerpt := range excerpts {
			for _, message := range excerpt.Messages {
				metadata[message.ID] = message.Metadata
			}
		}
	}
	return metadata, nil
}
