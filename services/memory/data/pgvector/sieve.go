package pgvector

import (
	"math"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// place is where an item is stored.
type place struct {
	scope   int64
	ordinal int32
}

// sieve applies a query's Filter and Hidden to packed entries.
type sieve struct {
	// hiddenFrom gives, for a source, the first seq that the search does not see.
	hiddenFrom map[uint64]int64
	hidden     map[place]bool

	roles         [rank.System + 1]bool
	oneChat       bool
	chat          uint64
	after, before int64
}

func newSieve(query domain.Query) *sieve {
	filter := query.Filter
	s := &sieve{
		hiddenFrom: map[uint64]int64{},
		hidden:     map[place]bool{},
		oneChat:    filter.ChatID != "",
		chat:       hashOf(filter.ChatID),
		after:      ceilMicro(filter.After, math.MinInt64),
		before:     ceilMicro(filter.Before, math.MaxInt64),
	}
	for role := range rank.System + 1 {
		kind := kindOf(role)
		s.roles[role] = (len(filter.Kinds) == 0 || slices.Contains(filter.Kinds, kind)) &&
			(filter.Role == "" || roleOf(filter.Role) == role) &&
			(filter.ChatID == "" || kind == domain.KindMessage)
	}
	if filter.Exclude.ChatID != "" {
		s.hiddenFrom[hashOf(filter.Exclude.ChatID)] = filter.Exclude.FromSeq
	}
	for _, id := range query.Hidden.Sources {
		s.hiddenFrom[hashOf(id)] = 0
	}
	return s
}

// ceilMicro rounds a bound up, which keeps its meaning for times stored in microseconds.
func ceilMicro(bound time.Time, unset int64) int64 {
	if bound.IsZero() {
		return unset
	}
	return bound.Add(time.Microsecond - 1).UnixMicro()
}

// sees is false for what is deleted or already in the caller's prompt. Such an
// item lends nothing to its neighbours either, or the question being asked
// would lift the messages just before it.
func (s *sieve) sees(at place, e *entry) bool {
	if len(s.hiddenFrom) > 0 {
		if from, ok := s.hiddenFrom[e.source]; ok && e.seq >= from {
			return false
		}
	}
	return len(s.hidden) == 0 || !s.hidden[at]
}

// admits says whether an item that the search sees may be a hit.
func (s *sieve) admits(e *entry) bool {
	return s.roles[e.role] && (!s.oneChat || e.source == s.chat) && s.after <= e.createdAt && e.createdAt < s.before
}
