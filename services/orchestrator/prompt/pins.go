package prompt

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/shorten"
	"github.com/threadkeep/threadkeep/internal/tokens"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
)

// Pins is what a chat has pinned.
type Pins []chat.Pin

// ReadPins costs nothing for a chat that has none.
func ReadPins(ctx context.Context, store domain.IPinGateway, caller access.Caller, of chat.Chat) (Pins, error) {
	if len(of.Pins) == 0 {
		return nil, nil
	}
	return store.Pins(ctx, caller, chat.ChatRef{ChatID: of.ID})
}

// Fit writes the pins in at most limit tokens, and returns the ids of those that are not cut. The longest give way, so that none is left out for another.
func (p Pins) Fit(limit int) (text string, whole []string) {
	if len(p) == 0 {
		return "", nil
	}
	bySize := slices.Clone(p)
	slices.SortStableFunc(bySize, func(a, b chat.Pin) int { return utf8.RuneCountInString(a.Text) - utf8.RuneCountInString(b.Text) })
	written, chars := map[string]string{}, chat.MaxPinnedChars
	for i, pin := range bySize {
		left, heading := len(bySize)-i, fmt.Sprintf("The user keeps this %s in view (%q):\n", pin.Kind, pin.Label)
		kept := tokens.Clip(shorten.Start(pin.Text, chars/left), limit/left-domain.TextTokens(Enclose("pinned", heading)))
		if kept == pin.Text {
			whole = append(whole, pin.ID)
		}
		if kept != "" {
			written[pin.ID] = Enclose("pinned", heading+kept) + "\n"
			limit, chars = limit-domain.TextTokens(written[pin.ID]), chars-utf8.RuneCountInString(kept)
		}
	}
	var all strings.Builder
	for _, pin := range p {
		all.WriteString(written[pin.ID])
		delete(written, pin.ID) // Two facts may have one successor.
	}
	return strings.TrimSpace(all.String()), whole
}

// Recalled names the pins as memories that a reply was given.
func (p Pins) Recalled(chatID string) (recalled []chat.Recalled) {
	for _, pin := range p {
		one := chat.Recalled{Kind: pin.Kind, ID: pin.ID, Seq: pin.Seq, Via: chat.ViaPin}
		if pin.Seq > 0 {
			one.ChatID = chatID
		}
		recalled = append(recalled, one)
	}
	return recalled
}
