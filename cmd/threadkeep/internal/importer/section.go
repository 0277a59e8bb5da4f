package importer

import (
	"slices"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

// section is one chat's part of a batch. A parentSeq or a headSeq is the position of one of its records, from 1.
type section struct {
	records []messageRecord
	// lines holds the input's line for each record.
	lines   []int
	headSeq *int64
	// skipped holds the reason for each message that is left out.
	skipped []string
	// positions finds the records by their external ids.
	positions map[string]int64
}

// sectionOf turns the next messages of an input into records for their chat.
func (t *target) sectionOf(held []heldRecord) section {
	messages := make([]transcript.Message, len(held))
	for i, record := range held {
		messages[i] = record.message
	}
	s := section{positions: map[string]int64{}}
	for i, p := range t.merge(messages) {
		m, line := messages[i], held[i].line
		if m.Follows != nil {
			t.latest = t.nearest[*m.Follows]
		}
		if p.skipped != "" {
			s.skipped = append(s.skipped, p.skipped)
		} else {
			record := toMessageRecord(m, p.externalID)
			if m.Follows != nil {
				record.ParentSeq = new(s.positionOf(line, t.latest))
			}
			s.positions[p.externalID] = s.add(line, record)
			if !m.OffBranch && !p.known && !p.aboveKnown {
				s.headSeq = new(int64(len(s.records)))
			}
		}
		if p.skipped == "" || p.skipped == alreadyStored {
			t.latest = p.externalID
		}
		if t.nearest != nil {
			t.nearest[m.ID] = t.latest
		}
	}
	switch {
	case !slices.ContainsFunc(messages, func(m transcript.Message) bool { return m.OffBranch }):
		s.headSeq = nil
	case s.headSeq != nil || len(s.records) == 0:
	// Only other branches are new, so the chat stays where its user has left it.
	case t.headID == "":
		s.headSeq = new(int64(0))
	default:
		s.headSeq = new(s.add(held[len(held)-1].line, messageRecord{Type: storedMessageType, ID: t.headID}))
	}
	return s
}

func (s *section) add(line int, record messageRecord) (position int64) {
	s.records, s.lines = append(s.records, record), append(s.lines, line)
	return int64(len(s.records))
}

// positionOf adds a record that stands for a message, if that is stored already.
func (s *section) positionOf(line int, externalID string) int64 {
	if externalID != "" && s.positions[externalID] == 0 {
		s.positions[externalID] = s.add(line, messageRecord{Type: storedMessageType, ExternalID: externalID})
	}
	return s.positions[externalID]
}
