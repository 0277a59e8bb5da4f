package rank

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

const secondsPerDay = 24 * 60 * 60

// Mention is a run of days that an item speaks of.
type Mention struct {
	// Entry is the item's index in a first pass.
	Entry int32
	// First counts days from 1970.
	First int32
	Days  uint16
	// CountsDays is true of "tomorrow" and the like. They were read in UTC, since only a search knows the user's time zone.
	CountsDays bool
}

// MentionsOf returns the days that a text speaks of, for an index to keep.
func MentionsOf(text string, said time.Time) []Mention {
	var mentions []Mention
	for _, period := range lexicon.Mentions(text, said.UTC()) {
		first := dayOf(period.From)
		mentions = append(mentions, Mention{First: first, Days: uint16(min(dayOf(period.To)-first, math.MaxUint16)), CountsDays: period.CountsDays})
	}
	return mentions
}

// dayOf numbers the date that a time has in its own zone.
func dayOf(t time.Time) int32 {
	y, m, d := t.Date()
	return int32(time.Date(y, m, d, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
}

// NoteMentions scores the entries by the days that they speak of. Call it before Shortlist.
func (f *FirstPass) NoteMentions(mentions []Mention) {
	f.mentioned = map[int32]float64{}
	for _, m := range mentions {
		for _, period := range f.query.periods {
			first := m.First
			if m.CountsDays {
				said := time.UnixMicro(f.entries[m.Entry].CreatedAt)
				first += dayOf(said.In(period.From.Location())) - dayOf(said.UTC())
			}
			shared := min(first+int32(m.Days), dayOf(period.To.Add(-time.Second))+1) - max(first, dayOf(period.From))
			if shared > 0 {
				// "In August" says less about the 8th than "on 8 August" does.
				f.mentioned[m.Entry] = max(f.mentioned[m.Entry], mentionWeight*math.Sqrt(float64(shared)/float64(m.Days)))
			}
		}
	}
}

// dateEvidence is how well an entry fits a time that the query names, by when it was said or what it speaks of.
func (f *FirstPass) dateEvidence(index int) float64 {
	if !f.query.Dated() {
		return 0
	}
	return max(f.query.nearness(time.UnixMicro(f.entries[index].CreatedAt)), f.mentioned[int32(index)])
}

// nearness is how near a time is to one that the query names. It is no
// filter: the answer to "what did I do in May" may have been told in July.
func (q *Query) nearness(at time.Time) float64 {
	const fadedOut = 5 // fading lengths, after which under 1% is left
	evidence := 0.0
	for _, period := range q.periods {
		var distance float64
		switch {
		case at.Before(period.From):
			distance = float64(period.From.Unix()-at.Unix()) / fadeBefore.Seconds()
		case at.Before(period.To):
			return periodWeight
		default:
			distance = float64(at.Unix()-period.To.Unix()) / fadeAfter.Seconds()
		}
		if distance < fadedOut {
			evidence = max(evidence, nearPeriodWeight*math.Exp(-distance))
		}
	}
	return evidence
}

// Newest is the result of a search without a query: up to limit admitted entries, the latest first.
func Newest(entries []Entry, limit int) []Ranked {
	newerFirst := func(a, b int) int {
		return cmp.Or(cmp.Compare(entries[b].CreatedAt, entries[a].CreatedAt),
			cmp.Compare(entries[b].Chat, entries[a].Chat), cmp.Compare(entries[b].Seq, entries[a].Seq), b-a)
	}
	var newest []int
	for i := range slices.Backward(entries) {
		if entries[i].Admitted && (len(newest) < limit || newerFirst(i, newest[limit-1]) < 0) {
			at, _ := slices.BinarySearchFunc(newest, i, newerFirst)
			newest = slices.Insert(newest, at, i)
			newest = newest[:min(len(newest), limit)]
		}
	}
	ranked := make([]Ranked, len(newest))
	for place, i := range newest {
		ranked[place] = Ranked{Entry: i, Relevance: 1, Score: 1 / float64(place+1)}
	}
	return ranked
}

// Latest answers "Where did we leave off?" with the end of the last chat, the latest message first.
// A chat of one message may be only that question, so the chat before it comes too.
func Latest(entries []Entry, limit int) []Ranked {
	entries = slices.Clone(entries)
	for i := range entries {
		entries[i].Admitted = entries[i].Admitted && entries[i].Role != Fact
	}
	newest := Newest(entries, max(limit, 2))
	if len(newest) < 2 {
		return newest
	}
	last, before := entries[newest[0].Entry].Chat, entries[newest[1].Entry].Chat
	newest = slices.DeleteFunc(newest, func(r Ranked) bool { return entries[r.Entry].Chat != last && entries[r.Entry].Chat != before })
	return newest[:min(len(newest), limit)]
}
