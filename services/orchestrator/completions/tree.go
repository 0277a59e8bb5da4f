package completions

import (
	"cmp"
	"slices"
	"strings"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// enough is how many messages in a row must agree before a comparison looks no further back.
	enough = 16

	// The places that a node's parent can have besides another node: none, or among rows that were not read.
	start  = -1
	unread = -2

	// What a message counts for if it is the stored one, or only could be.
	same     = 2
	possible = 1
)

// tree is the newest part of a chat, as the conversation that a client can have seen.
type tree struct {
	chat  chat.Chat
	nodes []node
	head  int
	// deletedFirst counts the rows that were deleted before the first node.
	deletedFirst int
}

type node struct {
	entry

	message chat.Message
	parent  int
	// deletedAfter counts the rows that were deleted after this one. A client may still send them.
	deletedAfter int
}

// newTree takes rows of every kind and branch, newest first, so that a gap in their seqs is a deletion.
func newTree(page chat.MessagePage) tree {
	t := tree{chat: page.Chat, head: start}
	var seq int64
	if page.More {
		t.head, seq = unread, page.Messages[len(page.Messages)-1].Seq-1
	}
	outside, previous := t.head, t.head
	places := map[int64]int{0: start}
	for _, m := range slices.Backward(page.Messages) {
		t.countDeleted(previous, m.Seq-seq-1)
		if seq = m.Seq; m.Kind != chat.KindMessage {
			continue
		}
		if m.ParentSeq != nil {
			var read bool
			if previous, read = places[*m.ParentSeq]; !read {
				previous = outside
			}
		}
		if m.Role != chat.RoleSystem && !isBlank(m.Content) {
			t.nodes = append(t.nodes, node{entry: entryOf(m.Draft), message: m, parent: previous})
			previous = len(t.nodes) - 1
		}
		if places[m.Seq] = previous; !m.OffBranch {
			t.head = previous
		}
	}
	t.countDeleted(previous, page.Chat.LastSeq-seq)
	return t
}

func (t *tree) countDeleted(after int, count int64) {
	if after >= 0 {
		t.nodes[after].deletedAfter += int(count)
	} else {
		t.deletedFirst += int(count)
	}
}

// emptied reports whether all that was said in the chat has been deleted.
func (t *tree) emptied() bool { return len(t.nodes) == 0 && t.head == start && t.deletedFirst > 0 }

// weigh says how surely a client's message is this node, or returns 0.
func (n *node) weigh(given *entry, isLast bool) int {
	switch {
	case n.digest() == given.digest():
		return same
	case n.role != given.role || n.step || given.step || isLast:
		return 0
	case !n.message.EditedAt.IsZero():
		return possible // The client may have the text from before the edit.
	case n.role == chat.RoleAssistant && given.text != "" && strings.HasPrefix(n.text, given.text):
		return possible // The client may have stopped reading.
	default:
		return 0
	}
}

// match is how the first messages of a history agree with a path through a tree, from their end backwards.
type match struct {
	// known is how many messages of the history the chat has, and last is the newest node among them.
	known, last int
	// atHead is true if the path is the current branch, to its end.
	atHead bool
	// length counts the messages that agree, score adds up their weights, and bytes their text.
	length, score, bytes int
	// whole is true if nothing disagreed. exact is true if both sides also start together.
	whole, exact bool
}

// compare walks back from a node and from the end of the first known messages of a history.
func (t *tree) compare(history []entry, from, known int) match {
	m := match{known: known, atHead: from == t.head}
	at, i, skipped := from, known-1, 0
	for steps := 0; at >= 0 && i >= 0 && m.length < enough; steps++ {
		n := &t.nodes[at]
		switch weight := n.weigh(&history[i], i == len(history)-1); {
		case weight > 0:
			if m.length == 0 {
				m.last = at
			}
			if weight == same {
				m.bytes += len(n.text)
			}
			m.length, m.score = m.length+1, m.score+weight
			at, i, skipped = n.parent, i-1, 0
		case steps > 3*enough:
			return m
		case n.message.Status == chat.StatusInterrupted, n.step && !history[i].step && m.length > 0:
			at, skipped = n.parent, 0
		case skipped < n.deletedAfter && (m.length > 0 || history[known-1].role == chat.RoleAssistant):
			i, skipped = i-1, skipped+1
		default:
			return m
		}
	}
	m.exact = at == start && i < t.deletedFirst
	m.whole = m.length > 0 && (at != start || m.exact)
	return m
}

// best returns the best of the acceptable matches that start at some nodes. Its length is 0 if there is none.
func (t *tree) best(history []entry, starts []int, acceptable func(match) bool) (best match) {
	for _, from := range starts {
		for known := len(history); known > 0; known-- {
			if m := t.compare(history, from, known); m.length > 0 && acceptable(m) && m.beats(best) {
				if best = m; m.score == same*enough {
					return best
				}
			}
		}
	}
	return best
}

func (m match) beats(other match) bool {
	rank := func(m match) (rank int) {
		if m.exact {
			rank += 2
		}
		if m.atHead {
			rank++
		}
		return rank
	}
	return cmp.Or(cmp.Compare(m.score, other.score), cmp.Compare(rank(m), rank(other))) > 0
}

// lastAsked returns the newest node of the current branch that is not a reply.
func (t *tree) lastAsked() int {
	at := t.head
	for at >= 0 && t.nodes[at].role == chat.RoleAssistant {
		at = t.nodes[at].parent
	}
	return at
}

// ending returns how a history goes on from the end of the current branch, if there is good reason to think that it does.
func (t *tree) ending(history []entry) match {
	// Clients rewrite their older messages, so a disagreement is forgiven behind a run that chance would not produce.
	const telling, tellingBytes = 6, 200
	return t.best(history, []int{t.head}, func(m match) bool {
		return m.whole && m.score >= same || m.length >= telling || m.bytes >= tellingBytes
	})
}

// anywhere returns where a history joins a chat that it is known to belong to. Only a sure match may leave the head.
func (t *tree) anywhere(history []entry) match {
	const sure = 4
	starts, asked := []int{t.head}, t.lastAsked()
	for _, offBranch := range []bool{false, true} {
		for at := range slices.Backward(t.nodes) {
			if at != t.head && t.nodes[at].message.OffBranch == offBranch {
				starts = append(starts, at)
			}
		}
	}
	return t.best(history, starts, func(m match) bool {
		repeats := m.last == asked && m.known == len(history)
		return m.atHead || repeats || m.score >= same*sure || m.whole && (m.score >= 2*same || m.exact && m.score >= same)
	})
}

func isBlank(content chat.Content) bool {
	return strings.TrimSpace(content.Text) == "" && len(content.Parts) == 0
}
