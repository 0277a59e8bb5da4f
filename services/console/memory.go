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
	Tab       string
	BankPages []bankPage
	// Waiting is the number of candidates, counted up to a page for each bank.
	Waiting     int
	MoreWaiting bool
}

// A bankPage is a page of one bank's facts.
type bankPage struct {
	bank
	Facts    []shownFact
	More     string
	Writable bool
}

// Empty reports whether no bank has anything to show.
func (p memoryPage) Empty() bool {
	return !slices.ContainsFunc(p.BankPages, func(s bankPage) bool { return len(s.Facts) > 0 })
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

func (r *request) present(fact client.Fact) shownFact {
	shown := shownFact{Fact: fact, Writable: r.mayWrite(fact.Bank)}
	if fact.Kind == client.KindDecision {
		_ = json.Unmarshal(fact.Details, &shown.Decision) // Details are free-form: what does not fit is left out.
		shown.Decision.OpenQuestions = append(shown.Decision.OpenQuestions, shown.Decision.ImportedQuestions...)
	}
	return shown
}

// mayWrite only spares the visitor a button that the API would refuse.
func (r *request) mayWrite(bank client.Bank) bool {
	ofAgent, ofUser := bank == client.BankOwn || bank == client.BankAgent, bank == client.BankOwn || bank == client.BankUser
	return (r.identity.AgentID == "" || ofAgent) && (r.identity.UserID == "" || ofUser)
}

func (view memoryView) show(r *request) error {
	scope, err := r.scope()
	if err != nil {
		return err
	}
	page := memoryPage{Tab: view.Tab}
	if page.BankPages, err = r.bankPages(scope, view.filter, r.field); err != nil {
		return err
	}
	waiting, err := r.bankPages(scope, reviewView.filter, func(string) string { return "" })
	if err != nil {
		return err
	}
	for _, bankPage := range waiting {
		page.Waiting += len(bankPage.Facts)
		page.MoreWaiting = page.MoreWaiting || bankPage.More != ""
	}
	if view.Tab == reviewView.Tab {
		// Nobody can judge a candidate without the words that it came from.
		if err := r.quoteAll(page.BankPages); err != nil {
			return err
		}
	}
	return r.show("memory", layout{Title: "Memory", Section: "memory", Scope: scope, Main: page})
}

// bankPages reads a page of each of the four banks that an agent and user see.
func (r *request) bankPages(scope scope, filter client.FactQuery, cursorOf func(field string) string) ([]bankPage, error) {
	bankPages := make([]bankPage, len(banks))
	loads, ctx := errgroup.WithContext(r.ctx())
	for i, bank := range banks {
		query, cursorField := filter, string(bank.ID)+"-facts"
		query.Bank, query.AgentID, query.UserID = bank.ID, scope.Agent, scope.User
		query.Limit, query.Cursor = factsPerPage, cursorOf(cursorField)
		loads.Go(func() error {
			page, err := r.api.ListFacts(ctx, query)
			bankPages[i] = bankPage{bank: bank, More: r.nextPage(cursorField, page.NextCursor), Writable: r.mayWrite(bank.ID)}
			for _, fact := range page.Items {
				bankPages[i].Facts = append(bankPages[i].Facts, r.present(fact))
			}
			return err
		})
	}
	return bankPages, loads.Wait()
}
