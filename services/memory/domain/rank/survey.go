package rank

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
	Chat

	length int
	last   int32
}

// NewSurvey scores every entry's words. It reads no similarity, so it can run
// while the query is being embedded; fill those in before calling Shortlist.
func NewSurvey(query Query, entries []Entry, postings [][]Posting) *Survey {
	s := &Survey{query: query, entries: entries, postings: postings, corpus: Corpus{Items: len(entries)}}
	s.linkChats()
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
		if current == none || s.chats[current].Number != entry.Chat {
			var known bool
			if current, known = indexOf[entry.Chat]; !known {
				current = int32(len(s.chats))
				indexOf[entry.Chat] = current
				s.chats = append(s.chats, chatTotals{Chat: Chat{Number: entry.Chat}, last: none})
			}
		}
		chat := &s.chats[current]
		s.links[i] = link{chat: current, previous: chat.last, next: none}
		if chat.last != none {
			s.links[chat.last].next = int32(i)
		}
		chat.last = int32(i)
		chat.Messages++
		chat.length += int(entry.Length)
	}
	s.corpus.MeanLength = mean(length, len(s.entries))
}

func (s *Survey) scoreEntries() {
	s.keyword = make([]float32, len(s.entries))
	for t, postings := range s.postings {
		term := Term{Text: s.query.Terms[t], Items: len(postings), IDF: IDF(len(postings), len(s.entries))}
		s.corpus.Terms = append(s.corpus.Terms, term)
		for _, posting := range postings {
			s.keyword[posting.Entry] += float32(s.termScore(t, posting))
		}
	}
}

func (s *Survey) termScore(term int, posting Posting) float64 {
	return BM25(s.corpus.Terms[term].IDF, int(posting.Count), float64(s.entries[posting.Entry].Length)/s.corpus.MeanLength)
}

// scoreChats scores each chat as if it were one document.
func (s *Survey) scoreChats() {
	length := 0
	for i := range s.chats {
		length += s.chats[i].length
	}
	meanLength := mean(length, len(s.chats))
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
		idf := IDF(len(holding), len(s.chats))
		for _, chat := range holding {
			s.chats[chat].Keyword += BM25(idf, counts[chat], float64(s.chats[chat].length)/meanLength)
			counts[chat] = 0
		}
	}
}

// mean is at least 1, so that it can be divided by.
func mean(total, count int) float64 {
	return max(float64(total)/float64(max(count, 1)), 1)
}
