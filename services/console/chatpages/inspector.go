package chatpages

import (
	"net/http"
	"slices"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/site"
)

const timelinePage = 50

type inspectorPage struct {
	// Reply is the one whose prompt is shown. It is zero if no turn has run lately.
	Reply    client.Message
	Parts    []budgetPart
	Used     int
	Given    []givenGroup
	Timeline []client.Message
	Earlier  string
}

// A budgetPart is one stretch of the bar. Start and Share are percentages of the prompt.
type budgetPart struct {
	Name         string
	Tokens       int
	Start, Share float64
}

// Unlisted counts the memories of the reply that were not looked up.
func (p inspectorPage) Unlisted() int { return max(len(p.Reply.Recalled)-maxGiven, 0) }

// WindowShare is the percentage of the model's window that the prompt fills.
func (p inspectorPage) WindowShare() float64 { return site.Percent(p.Used, p.Reply.Budget.Window) }

func showInspector(r *site.Request) error {
	if r.Identity.Bound() {
		return site.ErrTenantOnly
	}
	timeline, err := r.API.ListMessages(r.Ctx(), r.ID(), client.MessageQuery{
		Kinds: []client.MessageKind{client.KindAll}, Compact: true, Limit: timelinePage, Cursor: r.Field("cursor"),
	})
	if err != nil {
		return err
	}
	page := inspectorPage{Timeline: timeline.Items, Earlier: r.NextPage("cursor", timeline.NextCursor)}

	replyID := r.Field("reply")
	if latest := slices.IndexFunc(timeline.Items, isTurnReply); replyID == "" && latest >= 0 {
		replyID = timeline.Items[latest].ID
	}
	if replyID != "" {
		if page.Reply, err = r.API.GetMessage(r.Ctx(), r.ID(), replyID); err != nil {
			return err
		}
		page.Parts, page.Used = partsOf(page.Reply.Budget)
		if page.Given, err = givenTo(r, page.Reply); err != nil {
			return err
		}
	}
	return r.Render(http.StatusOK, "inspector", site.Layout{Main: page})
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
		parts[i].Start, parts[i].Share = start, site.Percent(parts[i].Tokens, used)
		start += parts[i].Share
	}
	return parts, used
}
