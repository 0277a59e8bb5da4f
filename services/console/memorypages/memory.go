package memorypages

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/site"
)

const factsPerPage = 30

// A memoryView is one tab of the Memory page.
type memoryView struct {
	Tab    string
	filter client.FactQuery
}

var (
	factsView     = memoryView{"facts", client.FactQuery{}}
	reviewView    = memoryView{"review", client.FactQuery{Status: client.FactCandidate}}
	pinnedView    = memoryView{"pinned", client.FactQuery{}}
	decisionsView = memoryView{"decisions", client.FactQuery{Kind: client.KindDecision}}
)

type memoryPage struct {
	Tab, Filter string
	BankPages   []bankPage
	// Waiting is the number of candidates, counted up to a page for each bank.
	Waiting     int
	MoreWaiting bool
}

// A bankPage is a page of one bank's facts.
type bankPage struct {
	site.Bank
	Facts    []shownFact
	More     string
	Writable bool
}

// Empty reports whether no bank has anything to show.
func (p memoryPage) Empty() bool {
	return !slices.ContainsFunc(p.BankPages, func(s bankPage) bool { return len(s.Facts) > 0 || s.More != "" })
}

// A shownFact is a fact, with its details read if it is a decision.
type shownFact struct {
	client.Fact
	Decision decision
	Writable bool
	// Quotes are its sources, where a page shows them.
	Quotes []quote
	// Replaces is the active fact that has a candidate's key, if any.
	Replaces string
}

type decision struct {
	State         string   `json:"state"`
	OpenQuestions []string `json:"openQuestions"`
	Files         []string `json:"files"`
	// An imported decision keeps its source's spelling.
	ImportedQuestions []string `json:"open_questions"`
}

func present(r *site.Request, fact client.Fact) shownFact {
	shown := shownFact{Fact: fact, Writable: r.MayWrite(fact.Bank)}
	if fact.Kind == client.KindDecision {
		_ = json.Unmarshal(fact.Details, &shown.Decision) // Details are free-form: what does not fit is left out.
		shown.Decision.OpenQuestions = append(shown.Decision.OpenQuestions, shown.Decision.ImportedQuestions...)
	}
	return shown
}

func (view memoryView) show(r *site.Request) error {
	scope, err := r.Scope()
	if err != nil {
		return err
	}
	page := memoryPage{Tab: view.Tab, Filter: r.Field("filter")}
	wanted := func(fact client.Fact) bool {
		return (fact.Pinned || view.Tab != pinnedView.Tab) && site.Matches(fact.Key+" "+fact.Text, page.Filter)
	}
	if page.BankPages, err = bankPages(r, scope, view.filter, wanted, r.Field); err != nil {
		return err
	}
	waiting, err := bankPages(r, scope, reviewView.filter, func(client.Fact) bool { return true }, func(string) string { return "" })
	if err != nil {
		return err
	}
	for _, bankPage := range waiting {
		page.Waiting += len(bankPage.Facts)
		page.MoreWaiting = page.MoreWaiting || bankPage.More != ""
	}
	if view.Tab == reviewView.Tab {
		// Nobody can judge a candidate without the words that it came from.
		if err := quoteAll(r, page.BankPages); err != nil {
			return err
		}
	}
	notice, err := successorNotice(r)
	if err != nil {
		return err
	}
	section := strings.TrimPrefix(r.In.URL.Path, site.Root+"/")
	return r.Show("memory", site.Layout{Title: "Memory", Section: section, Scope: scope, Main: page, Notice: notice})
}

// bankPages reads a page of each of the four banks that an agent and user see.
func bankPages(r *site.Request, scope site.Scope, filter client.FactQuery, wanted func(client.Fact) bool, cursorOf func(field string) string) ([]bankPage, error) {
	pages := make([]bankPage, len(site.Banks))
	loads, ctx := errgroup.WithContext(r.Ctx())
	for i, bank := range site.Banks {
		query, cursorField := filter, string(bank.ID)+"-facts"
		query.Bank, query.AgentID, query.UserID, query.Limit = bank.ID, scope.Agent, scope.User, factsPerPage
		loads.Go(func() error {
			facts, next, err := site.Filtered(cursorOf(cursorField), factsPerPage, wanted, func(cursor string) (client.Page[client.Fact], error) {
				query.Cursor = cursor
				page, err := r.API.ListFacts(ctx, query)
				query.Limit = site.LongestPage // Only a filter needs a second page.
				return page, err
			})
			pages[i] = bankPage{Bank: bank, More: r.NextPage(cursorField, next), Writable: r.MayWrite(bank.ID)}
			for _, fact := range facts {
				pages[i].Facts = append(pages[i].Facts, present(r, fact))
			}
			return err
		})
	}
	return pages, loads.Wait()
}

// successorNotice names what the fact that was just added or accepted has replaced.
func successorNotice(r *site.Request) (string, error) {
	if r.Field("successor") == "" {
		return "", nil
	}
	fact, err := r.API.GetFact(r.Ctx(), r.Field("successor"))
	if errors.Is(err, client.ErrNotFound) {
		return "", nil
	} else if err != nil || fact.Status == client.FactSuperseded {
		return "A fact that was said later stays in force, so this one went into its history.", err
	}
	replaced, err := r.API.ListFacts(r.Ctx(), client.FactQuery{Bank: fact.Bank, AgentID: fact.AgentID, UserID: fact.UserID, SupersededBy: fact.ID, Limit: 1})
	if len(replaced.Items) == 0 {
		return "", err
	}
	return "It replaces “" + replaced.Items[0].Text + "”, which stays in its history.", nil
}
