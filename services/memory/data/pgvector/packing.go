package pgvector

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain/rank"
)

// This file is the format of the packed columns. Each holds fixed-size,
// little-endian records in order of arrival, so adding an item is a
// concatenation and removing one is a filter. The first two bytes of every
// record hold, in their low bits, the item's offset within its page or block.

const (
	// pageSize and blockSize also stand in the migration's purge_generation.
	pageSize  = 64
	blockSize = 2048

	entrySize   = 31
	postingSize = 2
	mentionSize = 9
	// maxCount is what fits beside an offset in a posting. BM25 has long been saturated by then.
	maxCount = 1<<16/blockSize - 1
)

var le = binary.LittleEndian

// hashOf stands for a term or a source. It is a cryptographic hash because
// users choose the terms.
func hashOf(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return le.Uint64(sum[:])
}

// termOf stands for a tag among the terms of the postings. No word of a query starts with a quote, as a tag does.
func termOf(tag domain.Tag) uint64 { return hashOf(string(tag)) }

func offsetOf(record []byte, span int32) int32 {
	return int32(le.Uint16(record)) & (span - 1)
}

// entry is a record of page.entries.
type entry struct {
	source    uint64
	seq       int64
	createdAt int64
	length    int32
	role      rank.Role
	event     bool
	// section is true for a part of a document, whose role is that of a fact.
	section bool
}

// These mark an event and a section in the byte of an entry's role.
const eventBit, sectionBit = 0x80, 0x40

func appendEntry(packed []byte, ordinal int32, e entry) []byte {
	packed = le.AppendUint16(packed, uint16(ordinal%pageSize))
	packed = le.AppendUint64(packed, e.source)
	packed = le.AppendUint64(packed, uint64(e.seq))
	packed = le.AppendUint64(packed, uint64(e.createdAt))
	packed = le.AppendUint32(packed, uint32(e.length))
	if e.event {
		e.role |= eventBit
	}
	if e.section {
		e.role |= sectionBit
	}
	return append(packed, byte(e.role))
}

func (e *entry) read(record *[entrySize]byte) {
	e.source = le.Uint64(record[2:])
	e.seq = int64(le.Uint64(record[10:]))
	e.createdAt = int64(le.Uint64(record[18:]))
	e.length = int32(le.Uint32(record[26:]))
	e.role, e.event, e.section = rank.Role(record[30]&^(eventBit|sectionBit)), record[30]&eventBit != 0, record[30]&sectionBit != 0
}

func appendPosting(packed []byte, ordinal int32, count int) []byte {
	return le.AppendUint16(packed, uint16(min(count, maxCount))*blockSize+uint16(ordinal%blockSize))
}

func countOf(posting []byte) int32 {
	return int32(le.Uint16(posting)) / blockSize
}

// appendMention adds a record of page.dates.
func appendMention(packed []byte, ordinal int32, m rank.Mention) []byte {
	packed = le.AppendUint16(packed, uint16(ordinal%pageSize))
	packed = le.AppendUint16(le.AppendUint32(packed, uint32(m.First)), m.Days)
	if m.CountsDays {
		return append(packed, 1)
	}
	return append(packed, 0)
}

func readMention(record []byte, entry int32) rank.Mention {
	return rank.Mention{Entry: entry, First: int32(le.Uint32(record[2:])), Days: le.Uint16(record[6:]), CountsDays: record[8] == 1}
}

// signsSize is the size of a record of page.signs: an offset, then a bit for
// each dimension, padded to whole words.
func signsSize(dimensions int) int {
	return 2 + (dimensions+63)/64*8
}

func appendSigns(packed []byte, ordinal int32, vector []float32) []byte {
	packed = le.AppendUint16(packed, uint16(ordinal%pageSize))
	for start := 0; start < len(vector); start += 64 {
		var word uint64
		for i, value := range vector[start:min(start+64, len(vector))] {
			if value > 0 {
				word |= 1 << i
			}
		}
		packed = le.AppendUint64(packed, word)
	}
	return packed
}

// without returns the records whose ordinals are not among the removed. They
// belong to the page or block of the given number and span.
func without(packed []byte, size int, number, span int32, removed map[int32]bool) []byte {
	kept := make([]byte, 0, len(packed))
	for ; len(packed) >= size; packed = packed[size:] {
		if !removed[number*span+offsetOf(packed, span)] {
			kept = append(kept, packed[:size]...)
		}
	}
	return kept
}

// packTerms gives passage.terms. Half of each hash is enough to choose a passage.
func packTerms(counts map[uint64]int) []byte {
	packed := make([]byte, 0, 4*len(counts))
	for term := range counts {
		packed = le.AppendUint32(packed, uint32(term))
	}
	return packed
}

// findTerms returns the indexes of the wanted terms that passage.terms holds.
func findTerms(packed []byte, wanted []int64) []int {
	var found []int
	for ; len(packed) >= 4; packed = packed[4:] {
		term := le.Uint32(packed)
		for i := range wanted {
			if uint32(wanted[i]) == term {
				found = append(found, i)
			}
		}
	}
	return found
}

func (e *entry) kind() domain.Kind {
	switch {
	case e.event:
		return domain.KindEvent
	case e.section:
		return domain.KindDocument
	case e.role == rank.Fact:
		return domain.KindFact
	default:
		return domain.KindMessage
	}
}

func roleOf(role string) rank.Role {
	switch role {
	case "":
		return rank.Fact
	case "user":
		return rank.User
	case "assistant":
		return rank.Assistant
	case "tool":
		return rank.Tool
	default:
		return rank.System
	}
}
