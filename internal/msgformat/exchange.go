package msgformat

import (
	"iter"
	"slices"
)

// SameExchange reports whether two neighbours must be encoded together. An exchange is a reply,
// which may be stored as several messages, with the results of its calls.
func SameExchange(earlier, later Message) bool {
	callsOut, _ := looseEnds(earlier)
	_, answersOut := looseEnds(later)
	bothReply := earlier.Role == Assistant && later.Role == Assistant
	return callsOut || answersOut || bothReply && (isFragment(earlier) || isFragment(later))
}

// looseEnds reports whether a message has a call without its result, and a result without its call.
func looseEnds(m Message) (calls, results bool) {
	open := map[string]bool{}
	for _, part := range m.Parts {
		if isCall(part) {
			open[part.ID] = true
		} else if isResult(part) {
			results = results || !open[part.CallID]
			delete(open, part.CallID)
		}
	}
	return len(open) > 0, results || m.Role == Tool
}

// isFragment reports whether an assistant's message may be only a piece of one reply.
func isFragment(m Message) bool {
	calls, _ := looseEnds(m)
	onlyThinks := m.Text == "" && len(m.Parts) > 0 && !slices.ContainsFunc(m.Parts, func(p Part) bool { return p.Type != Reasoning })
	return calls || onlyThinks || m.cameAs(OpenAIResponses)
}

func exchanges(messages []Message) iter.Seq[[]Message] {
	return func(yield func([]Message) bool) {
		start := 0
		for end := 1; end <= len(messages); end++ {
			if end < len(messages) && SameExchange(messages[end-1], messages[end]) {
				continue
			}
			if !yield(messages[start:end]) {
				return
			}
			start = end
		}
	}
}

// source is a message of an exchange, with each call linked to its result.
type source struct {
	Message

	pieces []*piece
	// kept is true if the message is written as it came.
	kept bool
}

// piece is a part, and the call or the result that goes with it.
type piece struct {
	Part

	from    *source
	place   int
	partner *piece
}

func link(format Format, exchange []Message) []*source {
	var (
		sources []*source
		open    = map[string][]*piece{}
		mixed   bool
	)
	for _, m := range exchange {
		s := &source{Message: m, kept: m.cameAs(format)}
		for place, part := range m.content() {
			p := &piece{Part: part, from: s, place: place}
			if calls := open[part.CallID]; isResult(part) && len(calls) > 0 {
				p.partner, calls[0].partner, open[part.CallID] = calls[0], p, calls[1:]
				mixed = mixed || s.kept != p.partner.from.kept
			} else if isCall(part) && m.Role == Assistant {
				open[part.ID] = append(open[part.ID], p)
			}
			s.pieces = append(s.pieces, p)
		}
		sources = append(sources, s)
	}
	// The AI SDK has a call and its result in one part, so it cannot keep one and convert the other.
	if mixed && format == AISDK {
		for _, s := range sources {
			s.kept = s.kept && !slices.ContainsFunc(s.pieces, func(p *piece) bool { return p.partner != nil && p.partner.from != s })
		}
	}
	return sources
}
