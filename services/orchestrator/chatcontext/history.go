package chatcontext

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/threadkeep/threadkeep/internal/msgformat"
	"github.com/threadkeep/threadkeep/internal/tokens"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/prompt"
)

const (
	maxMessages = 5000
	maxBytes    = 32 << 20
)

// opaque matches what a provider does not read as text: a file's data, and a signature.
var opaque = regexp.MustCompile(`(;base64,|"(data|signature|encrypted_content)":\s*")[\w+/=-]+`)

// history is a chat's newest exchanges, oldest first.
type history struct {
	format    msgformat.Format
	exchanges []exchange
	// unread is at most how many older messages no summary covers.
	unread int
	// filesCut is true if a file in the newest message is not there in full.
	filesCut bool
}

// exchange is a message, or a reply with the results of its calls. It goes into a prompt whole or not at all.
type exchange struct {
	messages []chat.Message
	items    []json.RawMessage
	cost     int
	taken    bool
}

// readHistory reads back until no more could fit, or to where the summary takes over, but at least kept messages.
func readHistory(ctx context.Context, store domain.IMessageGateway, files prompt.Files, in domain.ContextInput, covered int64, kept int) (history, error) {
	h := history{format: in.Format}
	var read []chat.Message
	query := chat.MessageQuery{ChatID: in.ChatID, Window: true, Limit: prompt.PageSize}
	for cost, size, more := 0, 0, true; more; {
		page, err := store.ListMessages(ctx, files.Caller, query)
		if err != nil {
			return h, err
		}
		more = page.More
		for _, m := range page.Messages {
			if query.BeforeSeq = m.Seq; m.Kind == chat.KindHandoff {
				m.Role, m.Content = chat.RoleUser, chat.Content{Text: prompt.MessageText(m)}
			}
			if m.Role == chat.RoleSystem {
				continue
			}
			full := cost > in.MaxTokens || size > maxBytes || len(read) >= maxMessages
			if (full || m.Seq <= covered && len(read) >= kept) && !msgformat.SameExchange(m.Neutral(), read[len(read)-1].Neutral()) || size > 2*maxBytes {
				h.unread, more = int(max(m.Seq-max(covered, page.Chat.WindowAfterSeq), 0)), false
				break
			}
			read, cost, size = append(read, m), cost+tokens.Estimate(m.Content.Text), size+m.Size()
		}
	}
	slices.Reverse(read)
	read, whole, err := files.Show(ctx, read, in.MaxTokens/3)
	if err != nil {
		return h, err
	}
	h.filesCut = !whole
	return h, h.divide(read)
}

func (h *history) divide(messages []chat.Message) error {
	neutral := make([]msgformat.Message, len(messages))
	for i, m := range messages {
		neutral[i] = prompt.ForLibrary(m).Neutral()
	}
	encoded, err := msgformat.EncodePrompt(h.format, neutral)
	for _, one := range encoded {
		e := exchange{messages: messages[:one.Messages], items: one.Items, cost: one.Files * domain.ImageTokens}
		for _, item := range e.items {
			e.cost += tokens.Estimate(string(opaque.ReplaceAll(item, nil)))
		}
		if messages = messages[one.Messages:]; len(e.items) > 0 {
			h.exchanges = append(h.exchanges, e)
		}
	}
	return err
}

// lastAsked returns the place of the exchange that starts with the user's last message, or -1.
func (h *history) lastAsked() int {
	for i, e := range slices.Backward(h.exchanges) {
		if e.messages[0].Role == chat.RoleUser {
			return i
		}
	}
	return -1
}

func (h *history) question() string {
	if at := h.lastAsked(); at >= 0 {
		return h.exchanges[at].messages[0].Content.Text
	}
	return ""
}

// takeNeeded takes the user's last message and the newest exchange, and returns their cost.
func (h *history) takeNeeded() (cost int) {
	for _, at := range []int{h.lastAsked(), len(h.exchanges) - 1} {
		if at >= 0 && !h.exchanges[at].taken {
			h.exchanges[at].taken, cost = true, cost+h.exchanges[at].cost
		}
	}
	return cost
}

// firstWithin returns the place from which all exchanges fit in some more room.
func (h *history) firstWithin(room int) int {
	for i, e := range slices.Backward(h.exchanges) {
		if e.taken {
			continue
		}
		if room -= e.cost; room < 0 {
			return i + 1
		}
	}
	return 0
}

func (h *history) firstSeqWithin(room int) int64 {
	if len(h.exchanges) == 0 {
		return 1 << 62
	}
	return h.exchanges[h.firstWithin(room)].messages[0].Seq
}

func (h *history) takeNewest(room int) {
	for i := h.firstWithin(room); i < len(h.exchanges); i++ {
		h.exchanges[i].taken = true
	}
}

// result returns what was taken, its cost, and how many messages neither that nor the summary holds.
func (h *history) result(covered int64) (items []json.RawMessage, cost, dropped int) {
	for _, e := range h.exchanges {
		if !e.taken {
			if e.messages[len(e.messages)-1].Seq > covered {
				dropped += len(e.messages)
			}
			continue
		}
		if len(items) == 0 && e.messages[0].Role != chat.RoleUser {
			items, _ = msgformat.Encode(h.format, []msgformat.Message{{ID: "opening", Role: msgformat.User, Text: prompt.Opening}}) // The format has been used.
		}
		items, cost = append(items, e.items...), cost+e.cost
	}
	return items, cost, dropped + h.unread
}
