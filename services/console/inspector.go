package console

import (
	"net/http"
	"slices"

	"github.com/threadkeep/threadkeep/pkg/client"
)

const timelinePage = 50

type inspectorPage struct {
	// Reply is the one whose prompt is shown. It is zero if no turn has run lately.
	Reply    client.Message
	Parts    []budgetPart
	Used     int
	Timeline []client.Message
	Earlier  string
}

// A budgetPart is one stretch of the bar. Start and Share are percentages of the prompt.
type budgetPart struct {
	Name         string
	Tokens       int
	Start, Share float64
}

// WindowShare is the percentage of the model's window that the prompt fills.
func (p inspectorPage) WindowShare() float64 { return percent(p.Used, p.Reply.Budget.Window) }

func percent(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

func showInspector(r *request) error {
	if r.identity.Bound() {
		return errTenantOnly
	}
	timeline, err := r.api.ListMessages(r.ctx(), r.id(), client.MessageQuery{
		Kinds: []client.MessageKind{client.KindAll}, Compact: true, Limit: timelinePage, Cursor: r.field("cursor"),
	})
	if err != nil {
		return err
	}
	page := inspectorPage{Timeline: timeline.Items, Earlier: r.nextPage("cursor", timeline.NextCursor)}

	replyID := r.field("reply")
	if latest := slices.IndexFunc(timeline.Items, isTurnReply); replyID == "" && latest >= 0 {
		replyID = timeline.Items[latest].ID
	}
	if replyID != "" {
		if page.Reply, err = r.api.GetMessage(r.ctx(), r.id(), replyID); err != nil {
			return err
		}
		page.Parts, page.Used = partsOf(page.Reply.Budget)
	}
	return r.render(http.StatusOK, "inspector", layout{Main: page})
}

func isTurnReply(m client.Message) bool { return m.Kind == client.KindMessage && m.Budget.Window > 0 }

func partsOf(budget client.Budget) (parts []budgetPart, used int) {
	parts = []budgetPart{
		{Name: "system", Tokens: budget.System},
		{Name: "tools", Tokens: budget.Tools},
		{Name: "pinned", Tokens: budget.Pinned},
		{Name: "memory", Tokens: budget.Memory},
		{Name: "summary", Tokens: budget.Summary},
		{Name: "history", Tokens: budget.History},
	}
	for _, part := range parts {
		used += part.Tokens
	}
	start := 0.0
	for i := range parts {
		parts[i].Start, parts[i].Share = start, percent(parts[i].Tokens, used)
		start += parts[i].Share
	}
	return parts, used
}
