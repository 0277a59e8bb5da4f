package faults_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// ledger records every write that the system has acknowledged.
type ledger struct {
	// writes counts acknowledged requests: chats made, appends, deletes and turns.
	writes  atomic.Int64
	markers atomic.Int64

	mu      sync.Mutex
	chats   []*record
	deleted []entry
	// deletedAt gives the place of a message's text in deleted.
	deletedAt map[string]int
}

// record is what one chat must hold. One writer at a time changes it, so its order is known.
type record struct {
	id, agent, user string
	lastSeq         int64
	live            []entry
	gone            bool
}

// entry is one acknowledged message.
type entry struct {
	id, user, text string
	seq            int64
}

// A marker is a word that no other message has.
var markerPattern = regexp.MustCompile(`zq[0-9a-z]+x`)

func (e entry) marker() string { return markerPattern.FindString(e.text) }

var sentences = []string{
	"The invoice for March was paid under reference %s.",
	"My sister lands in Lisbon on Friday, booking %s.",
	"Please move the database migration to next week, ticket %s.",
	"I am allergic to peanuts, as file %s says.",
	"The choir rehearses on Tuesdays in room %s.",
	"Our puppy chewed through the cable of router %s.",
	"We agreed on the annual plan with the discount %s.",
	"The spare key is under the blue flowerpot, tagged %s.",
}

func (l *ledger) newText(random *rand.Rand) string {
	return fmt.Sprintf(sentences[random.IntN(len(sentences))], "zq"+strconv.FormatInt(l.markers.Add(1), 36)+"x")
}

func anySentence(random *rand.Rand) string {
	return strings.ReplaceAll(sentences[random.IntN(len(sentences))], "%s", "")
}

func (l *ledger) add(chat *record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.chats = append(l.chats, chat)
}

// since lists the chats recorded after the first count. No writer may be running.
func (l *ledger) since(count int) []*record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.chats[count:])
}

func (l *ledger) bury(entries ...entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.deletedAt == nil {
		l.deletedAt = map[string]int{}
	}
	for _, e := range entries {
		l.deletedAt[e.text] = len(l.deleted)
		l.deleted = append(l.deleted, e)
	}
}

// buried lists the messages whose delete, replacement or leaving has been acknowledged so far, oldest first.
func (l *ledger) buried() []entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.deleted)
}

// amongFirstBuried reports whether a message was one of the first count to be deleted.
func (l *ledger) amongFirstBuried(text string, count int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	place, found := l.deletedAt[text]
	return found && place < count
}
