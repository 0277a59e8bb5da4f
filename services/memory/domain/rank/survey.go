package rank

import (
	"math"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

// Entry is what is known of every item in scope before any is loaded. A scope
// may have a million, so it is small and holds no pointers.
type Entry struct {
	// Chat is the same for the items of one chat. They are listed in its order.
	Chat uint64
	// CreatedAt is in Unix microseconds.
	CreatedAt int64
	Length    int32
	// Similarity may be an estimate, except for the closest items.
	Similarity float32
	Role       Role
	// Admitted is false for an item that may lend context but cannot be a hit.
	Admitted bool
}

// Posting says how often a term occurs in the entry at an index.
type Posting struct{ Entry, Count int32 }

// Survey is a whole scope scored against one query.
type Survey struct {
	query   Query
	corpus  Corpus
	entries []Entry
	// postings lists, for each term of the query, the entries that hold it, in order.
	postings [][]Posting

	keyword []float32
	links   []link
	chats   []chatTotals
}

// link places an entry in its chat. Its fields are indexes, or none.
type link struct{ chat, previous, next int32 }

const none = -1

type chatTotals struct {
	chatMatch

	number uint64
	length int
	last   int32
}

// NewSurvey scores every entry's words. It reads no similarity, so it can run
// while the query is being embedded; fill those in before calling Shortlist.
func NewSurvey(query Query, entries []Entry, postings [][]Posting) *Survey {
	s := &Survey{query: query, entries: entries, postings: postings}
	s.linkChats()
	s.weighTerms()
	s.scoreEntries()
	s.scoreChats()
	return s
}

func (s *Survey) linkChats() {
	s.links = make([]link, len(s.entries))
	indexOf := map[uint64]int32{}
	current, length := int32(none), 0
	for i := range s.entries {
		entry := &s.entries[i]
		length += int(entry.Length)
		if entry.Role == Fact {
			s.links[i] = link{none, none, none}
			continue
		}
		if current == none || s.chats[current].number != entry.Chat {
			var known bool
			if current, known = indexOf[entry.Chat]; !known {
				current = int32(len(s.chats))
				indexOf[entry.Chat] = current
				s.chats = append(s.chats, chatTotals{number: entry.Chat, last: none})
			}
		}
		chat := &s.chats[current]
		s.links[i] = link{chat: current, previous: chat.last, next: none}
		if chat.last != none {
			s.links[chat.last].next = int32(i)
		}
		chat.last = int32(i)
		chat.length += int(entry.Length)
	}
	s.corpus.meanLength = mean(length, len(s.entries))
}

func (s *Survey) weighTerms() {
	names := lexicon.Terms(strings.Join(s.query.speakers, " "))
	s.corpus.weights = make([]float64, len(s.postings))
	absent := 0.0
	for t, postings := range s.postings {
		weight := idf(max(len(postings), 1), len(s.entries))
		if slices.Contains(names, s.query.Terms[t]) {
			weight *= speakerTermWeight
		}
		if len(postings) == 0 {
			absent += weight
			continue
		}
		s.corpus.weights[t] = weight
		s.corpus.totalWeight += weight
	}
	s.corpus.trust = ratio(s.corpus.totalWeight, s.corpus.totalWeight+absentTermWeight*absent)
}

func (s *Survey) scoreEntries() {
	s.keyword = make([]float32, len(s.entries))
	var best float32
	for t, postings := range s.postings {
		for _, posting := range postings {
			s.keyword[posting.Entry] += float32(s.termScore(t, posting))
			best = max(best, s.keyword[posting.Entry])
		}
	}
	// Against the best item alone a poor match would look perfect; against the
	// whole query, no match of a wordy one would count. This lies between.
	s.corpus.keywordScale = ratio(s.corpus.trust, math.Sqrt(float64(best)*s.corpus.totalWeight))
}

func (s *Survey) termScore(term int, posting Posting) float64 {
	return bm25(s.corpus.weights[term], int(posting.Count), float64(s.entries[posting.Entry].Length)/s.corpus.meanLength)
}

// scoreChats scores each chat as if it were one document.
func (s *Survey) scoreChats() {
	length := 0
	for i := range s.chats {
		length += s.chats[i].length
	}
	meanLength, best := mean(length, len(s.chats)), 0.0
	counts := make([]int, len(s.chats))
	var holding []int32
	for _, postings := range s.postings {
		holding = holding[:0]
		for _, posting := range postings {
			if chat := s.links[posting.Entry].chat; chat != none {
				if counts[chat] == 0 {
					holding = append(holding, chat)
				}
				counts[chat] += int(posting.Count)
			}
		}
		weight := idf(len(holding), len(s.chats))
		for _, chat := range holding {
			s.chats[chat].keyword += bm25(weight, counts[chat], float64(s.chats[chat].length)/meanLength)
			best, counts[chat] = max(best, s.chats[chat].keyword), 0
		}
	}
	s.corpus.chatScale = ratio(s.corpus.trust, best)
}

// mean is at least 1, so that it can be divided by.
func mean(total, count int) float64 {
	return max(float64(total)/float64(max(count, 1)), 1)
}

// ratio is zero if there is nothing to divide by.
func ratio(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}
