package console

import (
	"encoding/json"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/pkg/client"
)

const factsPerPage = 30

// A bank is a [client.Bank] as the pages describe it.
type bank struct {
	ID           client.Bank
	Name, Shared string
}

var banks = []bank{
	{client.BankOwn, "Own", "This agent and this user"},
	{client.BankUser, "User", "This user, with every agent"},
	{client.BankAgent, "Agent", "This agent, with all its users"},
	{client.BankTenant, "Tenant", "Every agent and every user"},
}

func bankNamed(id client.Bank) bank {
	if i := slices.IndexFunc(banks, func(b bank) bool { return b.ID == id }); i >= 0 {
		return banks[i]
	}
	return bank{ID: id, Name: string(id)}
}

// A memoryView is one tab of the Memory page.
type memoryView struct {
	Tab    string
	filter client.FactQuery
}

var (
	factsView     = memoryView{"facts", client.FactQuery{}}
	reviewView    = memoryView{"review", client.FactQuery{Status: client.FactCandidate}}
	decisionsView = memoryView{"decisions", client.FactQuery{Kind: client.KindDecision}}
)

type memoryPage struct {
	Tab     string
	Shelves []shelf
	// Waiting is the number of candidates, counted up to a page for each bank.
	Waiting     int
	MoreWaiting bool
}

// A shelf is a page of one bank's facts.
type shelf struct {
	bank
	Facts    []shownFact
	More     string
	Writable bool
}

// Empty reports whether no bank has anything to show.
func (p memoryPage) Empty() bool {
	return !slices.ContainsFunc(p.Shelves, func(s shelf) bool { return len(s.Facts) > 0 })
}

// A shownFact is a fact, with its details read if it is a decision.
type shownFact struct {
	client.Fact
	Decision decision
	Writable bool
	// Quotes are its sources, where a page shows them.
	Quotes []quote
}

type decision struct {
	State         string   `json:"state"`
	OpenQuestions []string `json:"openQuestions"`
	Files         []string `json:"files"`
	// An imported decision keeps its source's spelling.
	ImportedQuestions []string `json:"open_questions"`
}

func (v *visit) present(fact client.Fact) shownFact {
	shown := shownFact{Fact: fact, Writable: v.mayWrite(fact.Bank)}
	if fact.Kind == client.KindDecision {
		_ = json.Unmarshal(fact.Details, &shown.Decision) // Details are free-form: what does not fit is left out.
		shown.Decision.OpenQuestions = append(shown.Decision.OpenQuestions, shown.Decision.ImportedQuestions...)
	}
	return shown
}

// mayWrite only spares the visitor a button that the API would refuse.
func (v *visit) mayWrite(bank client.Bank) bool {
	ofAgent, ofUser := bank == client.BankOwn || bank == client.BankAgent, bank == client.BankOwn || bank == client.BankUser
	return (v.identity.AgentID == "" || ofAgent) && (v.identity.UserID == "" || ofUser)
}

func (view memoryView) show(v *visit) error {
	scope, err := v.scope()
	if err != nil {
		return err
	}
	page := memoryPage{Tab: view.Tab}
	if page.Shelves, err = v.shelves(scope, view.filter, v.field); err != nil {
		return err
	}
	waiting, err := v.shelves(scope, reviewView.filter, func(string) string { return "" })
	if err != nil {
		return err
	}
	for _, shelf := range waiting {
		page.Waiting += len(shelf.Facts)
		page.MoreWaiting = page.MoreWaiting || shelf.More != ""
	}
	if view.Tab == reviewView.Tab {
		// Nobody can judge a candidate without the words that it came from.
		if err := v.quoteAll(page.Shelves); err != nil {
			return err
		}
	}
	return v.show("memory", frame{Title: "Memory", Section: "memory", Scope: scope, Main: page})
}

// shelves reads a page of each of the four banks that an agent and user see.
func (v *visit) shelves(scope scope, filter client.FactQuery, cursorOf func(field string) string) ([]shelf, error) {
	shelves := make([]shelf, len(banks))
	loads, ctx := errgroup.WithContext(v.ctx())
	for i, bank := range banks {
		query, cursorField := filter, string(bank.ID)+"-facts"
		query.Bank, query.AgentID, query.UserID = bank.ID, scope.Agent, scope.User
		query.Limit, query.Cursor = factsPerPage, cursorOf(cursorField)
		loads.Go(func() error {
			page, err := v.api.ListFacts(ctx, query)
			shelves[i] = shelf{bank: bank, More: v.nextPage(cursorField, page.NextCursor), Writable: v.mayWrite(bank.ID)}
			for _, fact := range page.Items {
				shelves[i].Facts = append(shelves[i].Facts, v.present(fact))
			}
			return err
		})
	}
	return shelves, loads.Wait()
}
