package chat_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"pgregory.net/rapid"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/feed"
)

// node is a row in the model of a chat. An event has a parent too: the message that it hangs on.
type node struct {
	id, text string
	parent   int64
	event    bool
}

// tree is the model: every row names its parent, and everything else is worked out from that.
type tree struct {
	nodes              map[int64]*node
	last, head, window int64
}

func (m *tree) seqs() []int64 { return slices.Sorted(maps.Keys(m.nodes)) }

func (m *tree) under(seq, ancestor int64) bool {
	for seq > ancestor {
		seq = m.nodes[seq].parent
	}
	return seq == ancestor
}

func (m *tree) anchor(seq int64) int64 {
	if seq > 0 && m.nodes[seq].event {
		return m.nodes[seq].parent
	}
	return seq
}

func (m *tree) current(seq int64) bool { return m.under(m.head, m.anchor(seq)) }

// row is what a listing says of a row.
type row struct {
	Seq         int64
	Content     struct{ Text string }
	OffBranch   bool
	SiblingSeqs []int64
}

func (m *tree) rows(keep func(seq int64) bool) []row {
	rows := []row{}
	for _, seq := range m.seqs() {
		n, r := m.nodes[seq], row{Seq: seq, OffBranch: !m.current(seq)}
		r.Content.Text = n.text
		siblings := slices.DeleteFunc(m.seqs(), func(other int64) bool { return m.nodes[other].event || m.nodes[other].parent != n.parent })
		if !n.event && len(siblings) > 1 {
			r.SiblingSeqs = siblings
		}
		if keep(seq) {
			rows = append(rows, r)
		}
	}
	return rows
}

func (m *tree) requireShownBy(t *rapid.T, api user, chat string) {
	list := func(query string) []row {
		return decode[struct{ Items []row }](api.get(chat+"/messages?limit=200&"+query), http.StatusOK).Items
	}
	require.Equal(t, m.rows(func(int64) bool { return true }), list("order=asc&kind=all&branch=all"))
	newestFirst := list("kind=all&window=true")
	slices.Reverse(newestFirst)
	require.Equal(t, m.rows(func(seq int64) bool { return m.current(seq) && seq > m.window }), newestFirst)
	require.Equal(t, m.head, decode[struct{ HeadSeq int64 }](api.get(chat), http.StatusOK).HeadSeq)
}

// textIndex follows one chat's feed, two messages at a time.
type textIndex struct {
	source domain.SourceCursor
	texts  map[string]string
}

func (x *textIndex) step(t *rapid.T, changes *feed.Feed, tenant access.Tenant) (more bool) {
	pages, err := changes.Changes(t.Context(), domain.ChangesQuery{Tenant: tenant, Sources: []domain.SourceCursor{x.source}, MaxItems: 2})
	require.NoError(t, err)
	for _, id := range pages[0].Removed {
		delete(x.texts, id)
	}
	for _, item := range pages[0].Added {
		x.texts[item.ID] = item.Text
	}
	x.source.Cursor = pages[0].Next
	require.NoError(t, changes.Confirm(t.Context(), domain.Confirmation{Tenant: tenant, GenerationID: generation, Receipts: []domain.Receipt{pages[0].Receipt()}}))
	return pages[0].More
}

func TestEditsAndBranchesAgreeWithAModelOfTheTree(t *testing.T) {
	t.Parallel()
	a := newArchived(t)
	require.NoError(t, a.feed.OpenGeneration(t.Context(), domain.GenerationRef{GenerationID: generation}))
	runs := 0
	rapid.Check(t, func(t *rapid.T) {
		caller := newTenant()
		api := a.as(t, caller)
		chat := api.open(supportChat)
		m := &tree{nodes: map[int64]*node{}}
		index := &textIndex{source: domain.SourceCursor{SourceID: chatID(chat)}, texts: map[string]string{}}
		texts := 0
		newText := func() string {
			texts++
			return fmt.Sprintf("<%d>", texts)
		}
		anySeq := func(t *rapid.T) int64 { return rapid.SampledFrom(append(m.seqs(), 0)).Draw(t, "seq") }
		recalled := func() map[string]string {
			all := map[string]string{}
			for seq, n := range m.nodes {
				if m.current(seq) {
					all[n.id] = n.text
				}
			}
			return all
		}
		appendSome := func(t *rapid.T) {
			var drafts []string
			for range rapid.IntRange(1, 3).Draw(t, "count") {
				n, more := &node{text: newText(), event: rapid.IntRange(0, 4).Draw(t, "event") == 4}, ""
				if rapid.IntRange(0, 2).Draw(t, "forks") == 2 {
					parent := anySeq(t)
					m.head, more = m.anchor(parent), fmt.Sprintf(`,"parentSeq":%d`, parent)
				}
				m.last++
				if m.nodes[m.last], n.parent = n, m.head; n.event {
					more += `,"kind":"event"`
				} else {
					m.head = m.last
				}
				drafts = append(drafts, fmt.Sprintf(`{"role":"user","content":%q,"externalId":"e%d"%s}`, n.text, m.last, more))
			}
			for _, stored := range api.append(chat, drafts...) {
				m.nodes[stored.Seq].id = stored.ID
			}
			if rapid.IntRange(0, 4).Draw(t, "retried") == 4 {
				api.append(chat, drafts...)
			}
		}
		// The copy is brought up to date from exports, for as long as the chat only gains messages.
		copies := a.as(t, newTenant())
		export := func() string {
			copies.post("/v1/imports", api.get("/v1/export").is(http.StatusOK).body).is(http.StatusOK)
			return "/v1/chats/" + decode[struct{ Items []struct{ ID string } }](copies.get("/v1/chats"), http.StatusOK).Items[0].ID
		}
		appendSome(t)
		export()
		appendSome(t)
		m.requireShownBy(t, copies, export())

		t.Repeat(map[string]func(*rapid.T){
			"append": appendSome,
			"edit": func(t *rapid.T) {
				seq := anySeq(t)
				if seq == 0 {
					return
				}
				n := m.nodes[seq]
				if n.text = newText(); n.event || rapid.Bool().Draw(t, "patched") {
					api.patch(chat+"/messages/"+n.id, fmt.Sprintf(`{"content":%q}`, n.text)).is(http.StatusOK)
					return
				}
				api.post(chat+"/messages", fmt.Sprintf(`{"onConflict":"replace","messages":[{"role":"user","content":%q,"externalId":"e%d"}]}`, n.text, seq)).
					is(http.StatusCreated)
			},
			"delete": func(t *rapid.T) {
				seq := anySeq(t)
				if seq == 0 {
					return
				}
				gone := m.nodes[seq]
				api.delete(chat + "/messages/" + gone.id).is(http.StatusNoContent)
				delete(m.nodes, seq)
				for _, n := range m.nodes {
					if n.parent == seq {
						n.parent = gone.parent
					}
				}
				if m.head == seq {
					m.head = gone.parent
				}
			},
			"switch": func(t *rapid.T) {
				to := anySeq(t)
				api.patch(chat, fmt.Sprintf(`{"headSeq":%d}`, to)).is(http.StatusOK)
				m.head = m.anchor(to)
				for _, seq := range m.seqs() {
					if !m.nodes[seq].event && m.under(seq, m.anchor(to)) {
						m.head = seq
					}
				}
			},
			"rewind": func(t *rapid.T) {
				count, left := rapid.IntRange(1, 3).Draw(t, "count"), []string{}
				for ; len(left) < count && m.head > m.window; m.head = m.nodes[m.head].parent {
					left = slices.Insert(left, 0, m.nodes[m.head].text)
				}
				require.Equal(t, left, decode[wirePage](api.post(chat+"/rewinds", fmt.Sprintf(`{"count":%d}`, count)), http.StatusOK).texts())
			},
			"window": func(t *rapid.T) {
				m.window = anySeq(t)
				api.patch(chat, fmt.Sprintf(`{"windowAfterSeq":%d}`, m.window)).is(http.StatusOK)
			},
			"index": func(t *rapid.T) { index.step(t, a.feed, caller.Tenant) },
			"": func(t *rapid.T) {
				m.requireShownBy(t, api, chat)
				unindexed, err := a.feed.Unindexed(t.Context(), domain.FeedScope{Tenant: caller.Tenant, GenerationID: generation})
				require.NoError(t, err)
				for id, text := range index.texts {
					require.True(t, recalled()[id] == text || slices.Contains(unindexed.HiddenItems, id), "%s is still searchable", text)
				}
			},
		})

		if runs++; runs%10 == 0 {
			a.archiveAll()
			m.requireShownBy(t, api, chat)
		}
		for index.step(t, a.feed, caller.Tenant) {
			continue
		}
		require.Equal(t, recalled(), index.texts)
		copies = a.as(t, newTenant())
		m.requireShownBy(t, copies, export())
		appendSome(t)
		m.requireShownBy(t, api, chat)
	})
}
