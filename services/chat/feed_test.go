package chat_test

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/rpc"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

func (s slice) client(t *testing.T, token string) *rpc.Client {
	t.Helper()
	server := httptest.NewServer(s.internal)
	t.Cleanup(server.Close)
	return rpc.NewClient("chat", server.URL, token)
}

func TestTheWorkerTokenOnlyReadsAndConfirmsChanges(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), newSlice(t, nil)
	worker, ref := chat.NewRemoteFeed(s.client(t, "worker")), domain.GenerationRef{GenerationID: generation}
	err := worker.OpenGeneration(ctx, ref)
	require.ErrorIs(t, err, apperr.ErrUnavailable)
	_, err = chat.NewRemote(s.client(t, "worker")).ListChats(ctx, acme, domain.ChatQuery{})
	require.ErrorIs(t, err, apperr.ErrUnavailable)
	err = chat.NewRemoteFeed(s.client(t, "internal")).OpenGeneration(ctx, ref)
	require.NoError(t, err)

	var waiting errgroup.Group
	var work []domain.Work
	waiting.Go(func() (err error) {
		work, err = worker.Claim(ctx, domain.WorkClaim{Limit: 1, Lease: time.Hour, Wait: time.Minute})
		return err
	})
	api := s.as(t, acme)
	api.append(api.open(supportChat), said("hello"))
	require.NoError(t, waiting.Wait())

	pages, err := worker.Changes(ctx, domain.ChangesQuery{Tenant: work[0].Tenant, Sources: []domain.SourceCursor{
		{SourceID: work[0].SourceID},
		{SourceID: work[0].SourceID, Cursor: domain.Cursor{Revision: 2, Seq: 2}},
	}})
	require.NoError(t, err)
	require.Equal(t, "hello", pages[0].Added[0].Text)
	require.True(t, pages[1].Ahead)
	err = worker.Confirm(ctx, domain.Confirmation{Tenant: "acme", GenerationID: generation, Receipts: []domain.Receipt{pages[0].Receipt()}})
	require.NoError(t, err)
	backlog, err := s.feed.Backlog(ctx, domain.FeedScope{GenerationID: generation})
	require.NoError(t, err)
	require.Zero(t, backlog.Pending)
}

func TestRecallGivesOnlyWhatMemoryMayReturn(t *testing.T) {
	t.Parallel()
	s := newSlice(t, nil)
	api := s.as(t, acme)
	own, others := api.open(supportChat), api.open(`{"agentId":"support","userId":"ben"}`)
	api.append(own, said("one"), said("two"), `{"role":"user","content":"private","memory":false}`, said("four"), `{"role":"system","content":"prompt"}`, said("six"))
	api.append(others, said("not hers"))

	excerpts, err := chat.NewRemote(s.client(t, "internal")).Recall(t.Context(), access.Caller{Tenant: "acme", UserID: "ana"}, []domain.Window{
		{ChatID: chatID(own), Seq: 4, Context: 1}, {ChatID: chatID(own), Seq: 1}, {ChatID: chatID(own), Seq: 3, Context: 1}, {ChatID: chatID(others), Seq: 1},
	})
	require.NoError(t, err)
	got := make([][]string, len(excerpts))
	for i, excerpt := range excerpts {
		for _, m := range excerpt.Messages {
			got[i] = append(got[i], m.Content.Text)
		}
	}
	require.Equal(t, [][]string{{"two", "four", "six"}, {"one"}, nil, nil}, got)
}
