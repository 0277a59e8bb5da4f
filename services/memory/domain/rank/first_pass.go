package rank

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/lexicon"
	"github.com/threadkeep/threadkeep/internal/scratch"
)

// Entry is what is known of every item in scope before any is loaded. A scope
// may have a million, so it is small and holds no pointers.
type Entry struct {
	// Chat is the same for the items of one chat.
	Chat uint64
	// CreatedAt is in Unix microseconds.
	CreatedAt int64
	Length    int32
	// Seq orders the items of a chat. One that was edited is listed after later ones.
	Seq uint32
	// Similarity may be an estimate, except for the closest items.
	Similarity float32
	Role       Role
	// Admitted is false for an item that may lend context but cannot be a hit.
	Admitted bool
}

// Posting says how often a term occurs in the entry at an index.
type Posting struct{ Entry, Count int32 }

// FirstPass scores every item that a search sees against its query, cheaply and without loading any text.
type FirstPass struct {
	query   Query
	corpus  Corpus
	entries []Entry
	// postings lists, for each term of the query, the entries that hold it, in order.
	postings [][]Posting

	keyword []float32
	links   []link
	chats   []chatTotals
	// mentioned holds the evidence of the entries that speak of a time that the query names.
	mentioned map[int32]float64
}

// link places an entry in its chat. Its fields are indexes, or none.
type link struct{ chat, previous, next int32 }

const none = -1

type chatTotals struct {
	chatMatch

	number     uint64
	length     int
	last       int32
	disordered bool
}

// NewFirstPass scores every entry's words. It reads no similarity, so it can run
// while those are being filled in, which must end before Shortlist is called.
func NewFirstPass(query Query, entries []Entry, postings [][]Posting) *FirstPass {
	f := &FirstPass{query: query, entries: entries, postings: postings}
	f.linkChats()
	f.weighTerms()
	f.scoreEntries()
	f.scoreChats()
	return f
}

var (
	linkPool  scratch.Pool[link]
	scorePool scratch.Pool[float32]
)

// Release gives the pass's memory to later ones. Its candidates stay valid.
func (f *FirstPass) Release() {
	linkPool.Put(f.links)
	scorePool.Put(f.keyword)
	f.links, f.keyword = nil, nil
}

func (f *FirstPass) linkChats() {
	f.links = linkPool.Get(len(f.entries))
	indexOf := map[uint64]int32{}
	current, length := int32(none), 0
	for i := range f.entries {
		entry := &f.entries[i]
		length += int(entry.Length)
		if entry.Role == Fact {
			f.links[i] = link{none, none, none}
			continue
		}
		if current == none || f.chats[current].number != entry.Chat {
			var known bool
			if current, known = indexOf[entry.Chat]; !known {
				current = int32(len(f.chats))
				indexOf[entry.Chat] = current
				f.chats = append(f.chats, chatTotals{number: entry.Chat, last: none})
			}
		}
		chat := &f.chats[current]
		f.links[i] = link{chat: current, previous: chat.last, next: none}
		if chat.last != none {
			f.links[chat.last].next = int32(i)
			chat.disordered = chat.disordered || entry.Seq < f.entries[chat.last].Seq
		}
		chat.last = int32(i)
		chat.length += int(entry.Length)
	}
	for i := range f.chats {
		if f.chats[i].disordered {
			f.relink(&f.chats[i])
		}
	}
	f.corpus.meanLength = mean(length, len(f.entries))
}

// relink puts a chat's entries in the order of their seqs.
func (f *FirstPass) relink(chat *chatTotals) {
	var order []int32
	for i := chat.last; i != none; i = f.links[i].previous {
		order = append(order, i)
	}
	slices.Reverse(order)
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(f.entries[a].Seq, f.entries[b].Seq) })
	chat.last = none
	for _, i := range order {
		f.links[i].previous, f.links[i].next = chat.last, none
		if chat.last != none {
			f.links[chat.last].next = i
		}
		chat.last = i
	}
}

func (f *FirstPass) weighTerms() {
	names := lexicon.Terms(strings.Join(f.query.speakers, " "))
	f.corpus.weights = make([]float64, len(f.postings))
	f.corpus.items = len(f.entries)
	absent := 0.0
	for t, postings := range f.postings {
		weight := idf(max(len(postings), 1), len(f.entries))
		if slices.Contains(names, f.query.Terms[t]) {
			weight *= speakerTermWeight
		}
		if len(postings) == 0 {
			absent += weight
			if lexicon.IsGram(f.query.Terms[t]) {
				f.corpus.absentTerms += absentGramShare
			} else {
				f.corpus.absentTerms++
			}
			f.corpus.lacksName = f.corpus.lacksName || slices.Contains(f.query.names, f.query.Terms[t])
			continue
		}
		f.corpus.weights[t] = weight
		f.corpus.totalWeight += weight
	}
	f.corpus.confidence = ratio(f.corpus.totalWeight, f.corpus.totalWeight+absentTermWeight*absent)
}

func (f *FirstPass) scoreEntries() {
	f.keyword = scorePool.Get(len(f.entries))
	var best float32
	for t, postings := range f.postings {
		for _, posting := range postings {
			score := f.keyword[posting.Entry] + float32(f.termScore(t, posting))
			if f.keyword[posting.Entry] = score; score > best {
				best = score
			}
		}
	}
	// Against the best item alone a poor match would look perfect; against the
	// whole query, no match of a wordy one would count. This lies between.
	f.corpus.keywordScale = ratio(f.corpus.confidence, math.Sqrt(float64(best)*f.corpus.totalWeight))
}

func (f *FirstPass) termScore(term int, posting Posting) float64 {
	return bm25(f.corpus.weights[term], int(posting.Count), float64(f.entries[posting.Entry].Length)/f.corpus.meanLength)
}

// scoreChats scores each chat as if it were one document.
func (f *FirstPass) scoreChats() {
	length := 0
	for i := range f.chats {
		length += f.chats[i].length
	}
	meanLength, best := mean(length, len(f.chats)), 0.0
	counts := make([]int, len(f.chats))
	var holding []int32
	for _, postings := range f.postings {
		holding = holding[:0]
		for _, posting := range postings {
			if chat := f.links[posting.Entry].chat; chat != none {
				if counts[chat] == 0 {
					holding = append(holding, chat)
				}
				counts[chat] += int(posting.Count)
			}
		}
		weight := idf(len(holding), len(f.chats))
		for _, chat := range holding {
			f.chats[chat].keyword += bm25(weight, counts[chat], float64(f.chats[chat].length)/meanLength)
			best, counts[chat] = max(best, f.chats[chat].keyword), 0
		}
	}
	f.corpus.chatScale = ratio(f.corpus.confidence, best)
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

// idf weighs a term that occurs in some of a scope's documents.
func idf(holding, documents int) float64 {
	return math.Log(1 + (float64(documents-holding)+0.5)/(float64(holding)+0.5))
}

// bm25 scores a term that occurs count times in a document whose length is
// relativeLength times the mean.
func bm25(weight float64, count int, relativeLength float64) float64 {
	n := float64(count)
	return weight * n * (saturation + 1) / (n + saturation*(1-lengthPenalty+lengthPenalty*relativeLength))
}
