package search

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/lexicon"
	"github.com/threadkeep/threadkeep/internal/shorten"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

const (
	// A chat stands for itself by up to sampledEach messages from each end. They are picked from the sampledFrom nearest to it.
	sampledEach, sampledFrom = 3, 10
	sampleChars              = 1000
	// leastLikeness leaves out the chats that only happen to share a word.
	leastLikeness = 0.4
)

// Similar returns the best hit of each chat that is like one, the most alike first. A hit's relevance is that of its chat.
func (s *Service) Similar(ctx context.Context, caller access.Caller, in domain.SimilarInput) ([]domain.Hit, error) {
	source, samples, err := s.sample(ctx, caller, in.ChatID)
	if err != nil {
		return nil, err
	}
	search := domain.SearchInput{
		AgentID: source.AgentID, UserID: cmp.Or(caller.UserID, source.UserID), Scope: in.Scope, Limit: domain.MaxLimit,
		Filter: domain.Filter{Kinds: []domain.Kind{domain.KindMessage}, Exclude: domain.Exclusion{ChatID: source.ID}},
	}
	if _, err := search.Owners(caller); err != nil {
		return nil, err
	}
	best, sums := map[string]domain.Hit{}, map[string]float64{}
	for _, search.Query = range samples {
		found, err := s.Find(ctx, caller, search)
		if err != nil {
			return nil, err
		}
		counted := map[string]bool{}
		for _, hit := range slices.DeleteFunc(found.Hits, func(hit domain.Hit) bool { return lexicon.IsSmallTalk(hit.Text) }) {
			if !counted[hit.ChatID] {
				counted[hit.ChatID], sums[hit.ChatID] = true, sums[hit.ChatID]+hit.Relevance
			}
			if hit.Relevance > best[hit.ChatID].Relevance {
				best[hit.ChatID] = hit
			}
		}
	}
	var hits []domain.Hit
	for id, hit := range best {
		// One close match counts for as much as matching throughout.
		if hit.Relevance = (hit.Relevance + sums[id]/float64(len(samples))) / 2; hit.Relevance >= leastLikeness {
			hits = append(hits, hit)
		}
	}
	slices.SortFunc(hits, func(a, b domain.Hit) int {
		return cmp.Or(cmp.Compare(b.Relevance, a.Relevance), cmp.Compare(b.ChatID, a.ChatID))
	})
	hits = hits[:min(len(hits), cmp.Or(in.Limit, domain.DefaultLimit))]
	_, err = s.Describe(ctx, caller, hits)
	return hits, err
}

// sample returns a chat, and its title and what its users said at its start and its end.
func (s *Service) sample(ctx context.Context, caller access.Caller, chatID string) (source chat.Chat, samples []string, err error) {
	add := func(text string) bool {
		text = shorten.Start(strings.TrimSpace(text), sampleChars)
		if text == "" || lexicon.IsSmallTalk(text) || slices.Contains(samples, text) {
			return false
		}
		samples = append(samples, text)
		return true
	}
	for _, ascending := range []bool{true, false} {
		page, err := s.chats.ListMessages(ctx, caller, chat.MessageQuery{
			ChatID: chatID, Ascending: ascending, Kinds: []chat.Kind{chat.KindMessage}, Role: chat.RoleUser, Limit: sampledFrom, FirstChars: sampleChars,
		})
		if err != nil {
			return source, nil, err
		}
		taken := 0
		for _, m := range page.Messages {
			if taken < sampledEach && add(m.Content.Text) {
				taken++
			}
		}
		source = page.Chat
	}
	add(source.Title)
	return source, samples, nil
}
