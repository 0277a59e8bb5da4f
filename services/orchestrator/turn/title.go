package turn

import (
	"context"
	"strings"

	"github.com/threadkeep/threadkeep/internal/scrub"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

const maxTitleLength = 60

// nameChat gives an untitled chat a title beside the turn, which must not wait
// for it to start. The channel is closed when that is done.
func (r *run) nameChat(ctx context.Context) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if r.chat.Title != "" {
			return
		}
		title := chat.DerivedTitle{ChatID: r.chat.ID, Title: titleFrom(r.asked.Content), FromSeq: r.asked.Seq}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
		defer cancel()
		if err := r.Chats.NameChat(ctx, r.tenantCaller, title); err != nil {
			r.Log.WarnContext(ctx, "the chat stays untitled until its next turn", "chat", r.chat.ID, "error", err)
		}
	}()
	return done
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
