package data_test

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/services/chat/domain"
)

func messageRoundTrip(f fixture) {
	target := f.chat("ana", "a question")
	draft := domain.Draft{
		Role: domain.RoleAssistant, Kind: domain.KindMessage, Status: domain.StatusInterrupted, Name: "Ада", ExternalID: "x",
		Content: domain.Content{
			Text:        "{\"a\",NULL}\\ \r\n<b>🙂",
			ToolRefs:    []domain.ToolRef{{CallID: "1", Name: "memory_search", Status: "ok"}},
			Attachments: []domain.Attachment{{Name: "a.pdf", MediaType: "application/pdf", URL: "s3://b/a?x=1&y", Size: new(int64(0))}},
		},
		Metadata: json.RawMessage(`{"z":1.50,"a":"<"}`), NoMemory: true, Model: "m", Provider: "p", TraceID: "t", ReplyToSeq: 1,
		Usage: &domain.Usage{InputTokens: 1, OutputTokens: 2}, Budget: &domain.Budget{Window: 3, Dropped: 4},
		CreatedAt: time.Date(1999, 1, 2, 3, 4, 5, 6000, time.UTC),
	}
	appended := f.append(target, draft, summary("so far", 0))
	require.Equal(f.t, domain.Message{ID: appended[0].Message.ID, ChatID: target.ChatID, Seq: 2, Draft: draft}, appended[0].Message)
	require.EqualValues(f.t, 2, appended[1].Message.CoversSeq)
	require.Equal(f.t, []domain.Message{appended[0].Message, appended[1].Message}, f.messages(target)[1:])
}

func repeats(f fixture) {
	target := f.chat("ana")
	first := f.append(target, keyed("a", "one"))[0]
	before := f.read(target).Chat

	retry := keyed("a", "one")
	retry.Name = "only role and content must match"
	require.Equal(f.t, []domain.Appended{{Message: first.Message, Outcome: domain.Repeated}}, f.append(target, retry))
	require.Equal(f.t, before, f.read(target).Chat)

	mixed := f.append(target, said("two"), retry, keyed("b", "three"))
	require.Equal(f.t, []int64{2, 1, 3}, []int64{mixed[0].Message.Seq, mixed[1].Message.Seq, mixed[2].Message.Seq})
	require.EqualValues(f.t, 3, f.read(target).Chat.MessageCount)
}

func conflict(f fixture) {
	target := f.chat("ana")
	f.append(target, keyed("a", "one"))
	otherRole, otherFiles := keyed("a", "one"), keyed("a", "one")
	otherRole.Role, otherFiles.Content.Attachments = domain.RoleAssistant, []domain.Attachment{{Name: "a"}}
	for _, changed := range []domain.Draft{keyed("a", "One"), otherRole, otherFiles} {
		_, err := f.tryAppend(target, keyed("b", "new"), changed)
		require.Equal(f.t, domain.ConflictError{Draft: 1}, err)
	}
	require.Equal(f.t, []string{"one"}, texts(f.messages(target)))
	require.EqualValues(f.t, 2, f.append(target, keyed("b", "other"))[0].Message.Seq)
}

func concurrentRetries(f fixture) {
	const messages = 25
	target := f.chat("ana")
	var group errgroup.Group
	for range 6 {
		group.Go(func() error {
			for i := range messages {
				if _, err := f.tryAppend(target, keyed(strconv.Itoa(i), strconv.Itoa(i+1))); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(f.t, group.Wait())
	stored := f.messages(target)
	require.Len(f.t, stored, messages)
	for _, m := range stored {
		require.Equal(f.t, strconv.FormatInt(m.Seq, 10), m.Content.Text)
	}
	require.EqualValues(f.t, messages, f.read(target).Chat.LastSeq)
}

func deletedMessage(f fixture) {
	target := f.chat("ana", "one")
	f.append(target, keyed("ключ", "secret"))
	id := f.deleteSeq(target, 2)
	require.ErrorIs(f.t, f.Chats.DeleteMessage(f.t.Context(), f.tenant, target, id), domain.ErrMessageNotFound)
	elsewhere := f.messages(f.chat("ana", "another chat's"))[0].ID
	require.ErrorIs(f.t, f.Chats.DeleteMessage(f.t.Context(), f.tenant, target, elsewhere), domain.ErrMessageNotFound)

	appended := f.append(target, keyed("ключ", "whatever it says now"), said("three"))
	require.Equal(f.t, domain.Appended{Message: domain.Message{ID: id, ChatID: target.ChatID, Seq: 2}, Outcome: domain.Deleted}, appended[0])
	require.EqualValues(f.t, 3, appended[1].Message.Seq)
	require.Equal(f.t, []string{"one", "three"}, texts(f.messages(target)))
	log := f.read(target)
	require.EqualValues(f.t, 2, log.Chat.MessageCount)
	require.Equal(f.t, []domain.MessageChange{{MessageID: id, Seq: 2, Revision: 3, Op: domain.OpDeleted}}, log.Changes)
}

func coveringSummaries(f fixture) {
	target := f.chat("ana", "one", "two", "three")
	f.append(target, summary("of one", 1), summary("of two", 2), summary("of three", 3))
	f.deleteSeq(target, 3)
	require.Equal(f.t, []string{"one", "two", "of one", "of two"}, texts(f.messages(target)))
	f.deleteSeq(target, 4)
	require.Equal(f.t, []string{"one", "two"}, texts(f.messages(target)), "a later summary was made from the deleted one")
	require.EqualValues(f.t, 2, f.read(target).Chat.MessageCount)
}

func deletedSources(f fixture) {
	target := f.chat("ana", "one", "two")
	derived := domain.Append{Drafts: []domain.Draft{summary("of both", 2)}, ReadAtRevision: f.read(target).Chat.Revision}
	f.append(target, said("an append does not matter"))
	_, err := f.Chats.Append(f.t.Context(), f.tenant, target, derived)
	require.NoError(f.t, err)

	f.deleteSeq(target, 1)
	_, err = f.Chats.Append(f.t.Context(), f.tenant, target, derived)
	require.ErrorIs(f.t, err, domain.ErrSourcesDeleted)
	require.Len(f.t, f.messages(target), 2)
}

func selections(f fixture) {
	target := f.chat("ana")
	prompt, private, note, reply := said("prompt"), said("private"), said("note"), said("reply")
	prompt.Role, private.NoMemory, reply.ReplyToSeq = domain.RoleSystem, true, 2
	note.Role, note.Kind = domain.RoleSystem, domain.KindHandoff
	stored := f.append(target, prompt, keyed("x", "question"), private, note, reply, summary("summary", 0))

	for name, try := range map[string]struct {
		selection domain.Selection
		want      []string
	}{
		"newest first": {domain.Selection{Limit: 2}, []string{"summary", "reply"}},
		"between":      {domain.Selection{Ascending: true, AfterSeq: 2, BeforeSeq: 5, Limit: 9}, []string{"private", "note"}},
		"kinds":        {domain.Selection{Kinds: []domain.Kind{domain.KindSummary, domain.KindHandoff}, Limit: 9}, []string{"summary", "note"}},
		"id":           {domain.Selection{MessageID: stored[2].Message.ID, Limit: 9}, []string{"private"}},
		"malformed id": {domain.Selection{MessageID: "message-", Limit: 9}, []string{}},
		"external id":  {domain.Selection{ExternalID: "x", Limit: 9}, []string{"question"}},
		"replies":      {domain.Selection{ReplyToSeq: 2, Limit: 9}, []string{"reply"}},
		"recallable":   {domain.Selection{Ascending: true, Recallable: true, Limit: 9}, []string{"question", "note", "reply"}},
		"bytes":        {domain.Selection{Ascending: true, MaxBytes: 7, Limit: 9}, []string{"prompt", "question"}},
		"no limit":     {domain.Selection{}, []string{}},
	} {
		require.Equal(f.t, try.want, texts(f.read(target, try.selection).Selected[0]), name)
	}
}
