package chat_test

import (
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/feed"
)

// TestMain makes the properties quick and repeatable. Flags on the command line still win.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "20", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func newTenant() access.Caller { return access.TenantCaller(access.Tenant(rand.Text())) }

func text(least int) *rapid.Generator[string] {
	return rapid.Map(rapid.StringN(least, 40, -1), func(s string) string { return strings.ReplaceAll(s, "\x00", `\`) })
}

func encode(t require.TestingT, value any) string {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

var anyMessage = rapid.Custom(func(t *rapid.T) map[string]any {
	return map[string]any{
		"role":      rapid.SampledFrom([]string{"user", "assistant", "system"}).Draw(t, "role"),
		"kind":      string(rapid.SampledFrom(domain.AllKinds()).Draw(t, "kind")),
		"name":      text(1).Draw(t, "name"),
		"memory":    rapid.Bool().Draw(t, "memory"),
		"traceId":   text(1).Draw(t, "traceId"),
		"metadata":  rapid.MapOf(text(0), text(0)).Draw(t, "metadata"),
		"createdAt": time.UnixMicro(rapid.Int64Range(-1e16, 1e17).Draw(t, "createdAt")).UTC(),
		"content": map[string]any{
			"text":        text(0).Draw(t, "text"),
			"attachments": []map[string]string{{"name": text(0).Draw(t, "file"), "mediaType": "", "url": text(0).Draw(t, "url")}},
		},
	}
})

func TestWhatWasStoredIsReadBackEqual(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		api := s.as(t, acme)
		chat, sent := api.open(supportChat), rapid.SliceOfN(anyMessage, 1, 10).Draw(t, "messages")
		type items struct{ Items []map[string]json.RawMessage }
		acknowledged := decode[items](api.post(chat+"/messages", encode(t, map[string]any{"messages": sent})), http.StatusCreated)
		read := decode[items](api.get(chat+"/messages?order=asc&kind=all"), http.StatusOK)
		require.Equal(t, acknowledged, read)
		require.Len(t, read.Items, len(sent))
		for i, message := range sent {
			for field, value := range message {
				require.JSONEq(t, encode(t, value), string(read.Items[i][field]), field)
			}
		}
	})
}

func TestPagingUnderConcurrentAppendsHasNoGapAndNoRepeat(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		api := s.as(t, acme)
		chat, limit := api.open(supportChat), rapid.IntRange(1, 7).Draw(t, "limit")
		var total int64
		var writers errgroup.Group
		for _, sizes := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(1, 4), 1, 4), 2, 4).Draw(t, "appends") {
			for _, size := range sizes {
				total += int64(size)
			}
			writers.Go(func() (err error) {
				for i := 0; i < len(sizes) && err == nil; i++ {
					drafts := slices.Repeat([]domain.Draft{{Role: domain.RoleUser}}, sizes[i])
					_, err = s.chats.Append(t.Context(), acme, domain.Append{ChatID: chatID(chat), Drafts: drafts})
				}
				return err
			})
		}

		// One reader follows the end of the log; at each step another walks back from it.
		deadline := time.Now().Add(time.Minute)
		for seen := int64(0); seen < total; {
			require.True(t, time.Now().Before(deadline), "the appends never arrived")
			for _, item := range api.page(chat, fmt.Sprintf("order=asc&limit=%d&afterSeq=%d", limit, seen)).Items {
				seen++
				require.Equal(t, seen, item.Seq)
			}
			page := api.page(chat, "limit=9")
			seqs := page.Items
			for page.NextCursor != "" {
				page = api.page(chat, "limit=9&cursor="+page.NextCursor)
				seqs = append(seqs, page.Items...)
			}
			for i, item := range seqs {
				require.EqualValues(t, len(seqs)-i, item.Seq)
			}
		}
		require.NoError(t, writers.Wait())
	})
}

func TestTenantsWithTheSameIDsNeverSeeEachOther(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		ids := domain.NewChat{AgentID: text(1).Draw(t, "agent"), UserID: text(1).Draw(t, "user"), ExternalID: text(1).Draw(t, "external")}
		tenants, chats := []access.Caller{newTenant(), newTenant()}, make([]string, 2)
		var writers errgroup.Group
		for i, tenant := range tenants {
			writers.Go(func() error {
				opened, err := s.chats.CreateChat(t.Context(), tenant, ids)
				if err != nil {
					return err
				}
				chats[i] = "/v1/chats/" + opened.Chat.ID
				draft := domain.Draft{Role: domain.RoleUser, ExternalID: ids.ExternalID, Content: domain.Content{Text: string(tenant.Tenant)}}
				_, err = s.chats.Append(t.Context(), tenant, domain.Append{ChatID: opened.Chat.ID, Drafts: []domain.Draft{draft}})
				return err
			})
		}
		require.NoError(t, writers.Wait())
		for i, tenant := range tenants {
			api := s.as(t, tenant)
			require.Equal(t, []string{string(tenant.Tenant)}, api.page(chats[i], "").texts())
			require.Len(t, decode[wirePage](api.get("/v1/chats"), http.StatusOK).Items, 1)
			api.get(chats[1-i] + "/messages").is(http.StatusNotFound)

			var unfiltered []string
			batch := s.db.Batch(string(tenant.Tenant))
			batch.Queue(`SELECT array_agg(text) FROM message`).QueryRow(func(row pgx.Row) error { return row.Scan(&unfiltered) })
			require.NoError(t, batch.Send(t.Context()))
			require.Equal(t, []string{string(tenant.Tenant)}, unfiltered)
		}
	})
}

const generation = "generation-a"

// follower is an index of one chat, kept by the feed's rules.
type follower struct {
	feed   *feed.Feed
	tenant access.Tenant
	source domain.SourceCursor
	items  map[string]bool
}

// step applies one small page and returns its receipt.
func (f *follower) step(t *rapid.T) domain.Confirmation {
	pages, err := f.feed.Changes(t.Context(), domain.ChangesQuery{Tenant: f.tenant, Sources: []domain.SourceCursor{f.source}, MaxItems: 2})
	require.NoError(t, err)
	page := pages[0]
	require.False(t, page.Ahead)
	if page.Gone || page.Reset {
		clear(f.items)
	}
	for _, id := range page.Removed {
		delete(f.items, id)
	}
	for _, item := range page.Added {
		require.False(t, f.items[item.ID], "delivered twice")
		f.items[item.ID] = true
	}
	f.source.Cursor = page.Next
	return domain.Confirmation{Tenant: f.tenant, GenerationID: generation, Receipts: []domain.Receipt{page.Receipt()}}
}

func TestAnIndexThatFollowsTheFeedShowsNothingRemovedAndEndsUpEqual(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	err := s.feed.OpenGeneration(t.Context(), domain.GenerationRef{GenerationID: generation})
	require.NoError(t, err)
	rapid.Check(t, func(t *rapid.T) {
		caller := newTenant()
		api := s.as(t, caller)
		chat := api.open(supportChat)
		index := &follower{feed: s.feed, tenant: caller.Tenant, source: domain.SourceCursor{SourceID: chatID(chat)}, items: map[string]bool{}}
		var unconfirmed []domain.Confirmation
		confirm := func(t *rapid.T, confirmation domain.Confirmation) {
			err := s.feed.Confirm(t.Context(), confirmation)
			require.NoError(t, err)
		}
		check := func(t *rapid.T) (pending bool) {
			log, err := s.chats.ListMessages(t.Context(), caller, domain.MessageQuery{ChatID: chatID(chat), Limit: 1000})
			require.NoError(t, err)
			recallable := map[string]bool{}
			for _, m := range log.Messages {
				if log.Chat.Recalls(m) {
					recallable[m.ID] = true
				}
			}
			unindexed, err := s.feed.Unindexed(t.Context(), domain.FeedScope{Tenant: caller.Tenant, GenerationID: generation})
			require.NoError(t, err)
			for id := range index.items {
				require.True(t, recallable[id] || len(unindexed.HiddenSources) > 0 || slices.Contains(unindexed.HiddenItems, id))
			}
			if !unindexed.Pending {
				require.True(t, maps.Equal(recallable, index.items))
				require.Empty(t, slices.Concat(unindexed.HiddenSources, unindexed.HiddenItems))
			}
			return unindexed.Pending
		}
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				kinds := []string{said("hi"), said("ho"), `{"role":"system","content":""}`, `{"role":"user","content":"","memory":false}`}
				api.append(chat, rapid.SliceOfN(rapid.SampledFrom(kinds), 1, 5).Draw(t, "messages")...)
			},
			"delete": func(t *rapid.T) {
				if items := api.page(chat, "").Items; len(items) > 0 {
					api.delete(chat + "/messages/" + items[rapid.IntRange(0, len(items)-1).Draw(t, "place")].ID).is(http.StatusNoContent)
				}
			},
			"switch memory": func(t *rapid.T) {
				api.patch(chat, fmt.Sprintf(`{"memory":%t}`, rapid.IntRange(0, 3).Draw(t, "on") != 3)).is(http.StatusOK)
			},
			"clear": func(t *rapid.T) {
				err := s.chats.Clear(t.Context(), caller, domain.Clearing{AgentID: "support", UserID: "ana"})
				require.NoError(t, err)
			},
			"index": func(t *rapid.T) { unconfirmed = append(unconfirmed, index.step(t)) },
			"confirm, late or again": func(t *rapid.T) {
				if len(unconfirmed) > 0 {
					confirm(t, unconfirmed[len(unconfirmed)-1-rapid.IntRange(0, len(unconfirmed)-1).Draw(t, "age")])
				}
			},
			"": func(t *rapid.T) { check(t) },
		})
		for check(t) {
			confirm(t, index.step(t))
		}
		api.delete(chat).is(http.StatusNoContent)
		index.step(t)
		require.Empty(t, index.items)
	})
}
