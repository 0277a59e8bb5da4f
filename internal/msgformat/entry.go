package msgformat

import (
	"encoding/json"
	"fmt"
)

// entry is a message in the shape that all providers accept.
//
// An assistant's has text, reasoning and files, and then its calls. Their ids, names and arguments are
// valid, and the next entry is a Tool's with their results, unless those are written as they came.
// A user's or the system's has text and files. No text is blank.
type entry struct {
	// original is set, and nothing else, for a message that is written as it came.
	original json.RawMessage

	id, name string
	role     Role
	parts    []Part
	calls    []Part
}

// arranger turns the messages of an exchange into entries.
type arranger struct {
	ids     callIDs
	entries []entry
	// open is the entry that is being filled, and results answer its calls.
	open    entry
	results []Part
}

func arrange(format Format, exchange []Message, ids callIDs) []entry {
	a := arranger{ids: ids}
	for _, s := range link(format, exchange) {
		if s.kept {
			a.keep(s)
		} else {
			a.convert(s)
		}
	}
	a.close()
	return a.entries
}

func (a *arranger) keep(s *source) {
	a.close()
	a.entries = append(a.entries, entry{original: s.Original.JSON})
	for _, p := range s.pieces {
		if isCall(p.Part) {
			a.ids[p.ID] = true
		}
	}
}

func (a *arranger) convert(s *source) {
	if s.Role != Assistant {
		a.close()
		// Results come before whatever was said with them.
		for _, p := range s.pieces {
			if isResult(p.Part) {
				a.addResult(p)
			}
		}
	}
	for _, p := range s.pieces {
		switch replying := s.Role == Assistant; {
		case s.Role == Tool:
		case p.Type == File, p.Type == Text && !isBlank(p.Text), p.Type == Reasoning && replying && !isBlank(p.Text):
			a.openFor(s)
			a.open.parts = append(a.open.parts, p.Part)
		case p.Type == ToolCall && replying:
			a.addCall(p)
		case p.Type == ToolResult && replying:
			a.addResult(p)
		}
	}
}

// openFor goes on with the open entry if it is the same speaker's.
func (a *arranger) openFor(s *source) {
	if a.open.role != s.Role || a.open.name != s.Name {
		a.close()
		a.open = entry{id: s.ID, role: s.Role, name: s.Name}
	}
}

func (a *arranger) close() {
	if a.open.role != "" {
		a.entries = append(a.entries, a.open)
	}
	a.appendResults(a.results...)
	a.open, a.results = entry{}, nil
}

func (a *arranger) appendResults(results ...Part) {
	if len(results) == 0 {
		return
	}
	if len(a.entries) == 0 || a.entries[len(a.entries)-1].role != Tool {
		a.entries = append(a.entries, entry{role: Tool})
	}
	last := &a.entries[len(a.entries)-1]
	last.parts = append(last.parts, results...)
}

func (a *arranger) addCall(p *piece) {
	a.openFor(p.from)
	call := Part{Type: ToolCall, ID: p.ID, Name: validName(p.Name), Arguments: asObject(p.Arguments)}
	if p.partner == nil || !p.partner.from.kept {
		call.ID = a.ids.claim(p.ID, p.from.ID, p.place)
		result := Part{Type: ToolResult, CallID: call.ID, Result: encode(noResult), IsError: true}
		if p.partner != nil {
			result.Result, result.IsError = p.partner.Result, p.partner.IsError
		}
		a.results = append(a.results, result)
	}
	a.open.calls = append(a.open.calls, call)
}

func (a *arranger) addResult(p *piece) {
	a.close()
	switch {
	case p.partner == nil:
		// Its call was deleted, or is long past. A stand-in keeps the result from passing for anyone's words.
		caller := &source{Message: Message{ID: fmt.Sprintf("%s-call-%d", p.from.ID, p.place), Role: Assistant}}
		a.addCall(&piece{Part: Part{Name: p.Name}, from: caller, partner: p})
		a.close()
	case p.partner.from.kept:
		a.appendResults(p.Part)
	}
}
