package rank_test

import (
	"cmp"
	"time"

	"github.com/threadkeep/threadkeep/internal/lexicon"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

var now = time.Date(2024, time.March, 13, 12, 0, 0, 0, time.UTC)

// item is a message or fact with its similarity to the query given.
type item struct {
	text       string
	role       rank.Role
	speaker    string
	similarity float32
	daysAgo    int
	importance float64
	// chat is shared by neighbours. Zero gives the item a chat of its own.
	chat uint64
}

func user(text string, similarity float32) item {
	return item{text: text, role: rank.User, similarity: similarity}
}

func assistant(text string, similarity float32) item {
	return item{text: text, role: rank.Assistant, similarity: similarity}
}

func (i item) in(chat uint64) item { i.chat = chat; return i }
func (i item) by(name string) item { i.speaker = name; return i }
func (i item) aged(days int) item  { i.daysAgo = days; return i }

// survey does a backend's first step.
func pass(query rank.Query, items []item) *rank.FirstPass {
	entries, postings := make([]rank.Entry, len(items)), make([][]rank.Posting, len(query.Terms))
	for i, it := range items {
		terms := lexicon.Terms(it.text)
		entries[i] = rank.Entry{
			Chat:      cmp.Or(it.chat, uint64(1000+i)),
			CreatedAt: now.AddDate(0, 0, -it.daysAgo).UnixMicro() - int64(len(items)-i),
			Length:    int32(len(terms)), Similarity: it.similarity, Role: it.role, Admitted: true,
		}
		for t, wanted := range query.Terms {
			posting := rank.Posting{Entry: int32(i)}
			for _, term := range terms {
				if term == wanted {
					posting.Count++
				}
			}
			if posting.Count > 0 {
				postings[t] = append(postings[t], posting)
			}
		}
	}
	var mentions []rank.Mention
	for i, it := range items {
		for _, mention := range rank.MentionsOf(it.text, time.UnixMicro(entries[i].CreatedAt)) {
			mention.Entry = int32(i)
			mentions = append(mentions, mention)
		}
	}
	first := rank.NewFirstPass(query, entries, postings)
	first.NoteMentions(mentions)
	return first
}

// search returns the texts of the ten best items.
func search(text string, items []item, disabled ...rank.Signal) []string {
	return searchAbove(0, rank.Parse(text, now, disabled...), items)
}

func searchAbove(minRelevance float64, query rank.Query, items []item) []string {
	s := pass(query, items)
	shortlist := s.Shortlist(50)
	candidates := make([]rank.Candidate, len(shortlist))
	for i, index := range shortlist {
		it := items[index]
		candidates[i] = s.Candidate(index, rank.Detail{
			Speaker: it.speaker, Importance: it.importance, Digest: lexicon.DigestOf(it.text),
			Passages: []rank.Passage{{Similarity: float64(it.similarity)}},
		})
	}
	var texts []string
	for _, place := range rank.Rank(query, s.Corpus(), candidates, 10, minRelevance) {
		texts = append(texts, items[shortlist[place.Index]].text)
	}
	return texts
}
