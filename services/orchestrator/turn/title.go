package turn

import (
	"context"
	"strings"

	"github.com/threadkeep/threadkeep/internal/scrub"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

const maxTitleLength = 60

// nameChat gives a chat a title beside the turn, which must not wait
// for it to start. The channel is closed when that is done.
func (r *run) nameChat(ctx context.Context) <-chan struct{} {
	done, source := make(chan struct{}), r.question()
	go func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
		defer cancel()
		if err := r.storeTitle(ctx, source); err != nil {
			r.Log.WarnContext(ctx, "the chat gets no title until its next turn", "chat", r.chat.ID, "error", err)
		}
	}()
	return done
}

// storeTitle names an untitled chat after a message. A title whose own message has left
// the current branch gives way to one from the user's first message on that branch.
func (r *run) storeTitle(ctx context.Context, source chat.Message) error {
	if r.chat.Title != "" {
		if r.chat.TitleSeq == 0 || !r.chat.Branched && r.in.ParentSeq == nil {
			return nil
		}
		first, err := r.Messages.ListMessages(ctx, r.tenantCaller, chat.MessageQuery{
			ChatID: r.chat.ID, Ascending: true, Kinds: []chat.Kind{chat.KindMessage}, Role: chat.RoleUser, Limit: 1,
		})
		if err != nil || len(first.Messages) == 0 || first.Messages[0].Seq == r.chat.TitleSeq {
			return err
		}
		source = first.Messages[0]
	}
	title := chat.DerivedTitle{ChatID: r.chat.ID, Title: titleFrom(source.Content), FromSeq: source.Seq}
	// A transcript may have the message as it was before any edit.
	if r.in.Transcript == nil {
		title.ReadAtRevision = r.chat.Revision
	}
	return r.Chats.NameChat(ctx, r.tenantCaller, title)
}

// titleFrom returns a message's opening words. Titles show in lists, so
// credentials are left out.
func titleFrom(content chat.Content) string {
	text := content.Text
	if strings.TrimSpace(text) == "" && len(content.Attachments) > 0 {
		text = content.Attachments[0].Name
	}
	title := []rune(strings.Join(strings.Fields(scrub.Credentials(text)), " "))
	if len(title) <= maxTitleLength {
		return string(title)
	}
	cut := string(title[:maxTitleLength-1])
	// Scripts without spaces are cut anywhere.
	if space := strings.LastIndexByte(cut, ' '); space > len(cut)/2 {
		cut = cut[:space]
	}
	return cut + "…"
}
