package memorypages

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/internal/shorten"
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/site"
)

const (
	maxQuotes     = 10
	maxQuoteChars = 400
	maxHistory    = 50
	quoteLoaders  = 8
)

type factPage struct {
	shownFact
	// History is the fact among its other versions, the newest first.
	History []client.Fact
}

// Unquoted counts the sources that the page has no room for.
func (f shownFact) Unquoted() int { return max(len(f.Sources)-maxQuotes, 0) }

// HistoryIsCut reports whether there may be more versions than the page has room for.
func (p factPage) HistoryIsCut() bool { return len(p.History) >= maxHistory }

// A quote is the start of a message that a fact rests on.
type quote struct {
	client.Message
	Excerpt, Link string
}

func showFact(r *site.Request) error {
	fact, err := r.API.GetFact(r.Ctx(), r.ID())
	if err != nil {
		return err
	}
	page := factPage{shownFact: present(r, fact)}
	if page.Quotes, err = quotes(r, fact); err != nil {
		return err
	}
	if page.History, err = history(r, fact); err != nil {
		return err
	}
	// A shared fact names no agent or no user, and the latest chat then fills in.
	for name, id := range map[string]string{"agent": fact.AgentID, "user": fact.UserID} {
		if id != "" {
			r.In.Form.Set(name, id)
		}
	}
	scope, err := r.Scope()
	if err != nil {
		return err
	}
	notice, err := successorNotice(r)
	if err != nil {
		return err
	}
	return r.Show("fact", site.Layout{Title: "Fact", Section: "memory", Scope: scope, Main: page, Notice: notice})
}

// quotes leaves out sources that are deleted or beyond the key's reach.
func quotes(r *site.Request, fact client.Fact) ([]quote, error) {
	var quotes []quote
	for _, source := range fact.Sources[:min(len(fact.Sources), maxQuotes)] {
		message, err := r.API.GetMessage(r.Ctx(), source.ChatID, source.MessageID)
		if errors.Is(err, client.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		quotes = append(quotes, quote{message, shorten.WithEllipsis(message.Content.Text, maxQuoteChars), r.ChatAt(message.ChatID, message.Seq)})
	}
	return quotes, nil
}

func quoteAll(r *site.Request, bankPages []bankPage) error {
	var loads errgroup.Group
	loads.SetLimit(quoteLoaders)
	for _, bankPage := range bankPages {
		for i := range bankPage.Facts {
			loads.Go(func() (err error) {
				fact := &bankPage.Facts[i]
				if fact.Quotes, err = quotes(r, fact.Fact); err != nil || fact.Key == "" {
					return err
				}
				holders, err := r.API.ListFacts(r.Ctx(), client.FactQuery{Bank: fact.Bank, AgentID: fact.AgentID, UserID: fact.UserID, Key: fact.Key})
				for _, holder := range holders.Items {
					fact.Replaces = holder.Text
				}
				return err
			})
		}
	}
	return loads.Wait()
}

func history(r *site.Request, fact client.Fact) ([]client.Fact, error) {
	if fact.Key == "" {
		return lineage(r, fact)
	}
	versions, err := r.API.ListFacts(r.Ctx(), client.FactQuery{
		Bank: fact.Bank, AgentID: fact.AgentID, UserID: fact.UserID, Key: fact.Key, Status: client.FactAnyStatus, Limit: maxHistory,
	})
	return versions.Items, err
}

// lineage follows the links between facts that have no key to find each other by.
func lineage(r *site.Request, fact client.Fact) ([]client.Fact, error) {
	line := []client.Fact{fact}
	for line[0].SupersededBy != "" && len(line) < maxHistory {
		successor, err := r.API.GetFact(r.Ctx(), line[0].SupersededBy)
		if errors.Is(err, client.ErrNotFound) {
			break
		} else if err != nil {
			return nil, err
		}
		line = slices.Insert(line, 0, successor)
	}
	for i := len(line) - 1; i < len(line) && len(line) < maxHistory; i++ {
		predecessors, err := r.API.ListFacts(r.Ctx(), client.FactQuery{
			Bank: fact.Bank, AgentID: fact.AgentID, UserID: fact.UserID, SupersededBy: line[i].ID,
		})
		if err != nil {
			return nil, err
		}
		line = append(line, predecessors.Items...)
	}
	return line, nil
}

func addFact(r *site.Request) error {
	fact := client.NewFact{
		Text: strings.TrimSpace(r.Field("text")), Bank: client.Bank(r.Field("bank")), Kind: client.FactKind(r.Field("kind")),
		AgentID: r.Field("agent"), UserID: r.Field("user"), Key: strings.TrimSpace(r.Field("key")), Pinned: r.In.Form.Has("pinned"),
	}
	if fact.Kind == client.KindDecision {
		fact.Details = decisionDetails(r, nil)
	}
	added, err := r.API.CreateFact(r.Ctx(), fact)
	if err != nil {
		return err
	}
	return r.Redirect(formScope(r).Link("memory") + "&successor=" + added.ID)
}

// decisionDetails puts the form's state and questions into a decision's details, and keeps the rest of them.
func decisionDetails(r *site.Request, earlier json.RawMessage) json.RawMessage {
	var details map[string]json.RawMessage
	if json.Unmarshal(earlier, &details) != nil || details == nil {
		details = map[string]json.RawMessage{}
	}
	questions := []string{}
	for line := range strings.Lines(r.Field("questions")) {
		if question := strings.TrimSpace(line); question != "" {
			questions = append(questions, question)
		}
	}
	delete(details, "open_questions")
	// Strings, and JSON that has just been decoded, always encode.
	details["state"], _ = json.Marshal(cmp.Or(r.Field("state"), "open"))
	details["openQuestions"], _ = json.Marshal(questions)
	encoded, _ := json.Marshal(details)
	return encoded
}

func supersedeFact(r *site.Request) error {
	old, err := r.API.GetFact(r.Ctx(), r.ID())
	if err != nil {
		return err
	}
	fact := client.NewFact{
		Text: strings.TrimSpace(r.Field("text")), Bank: old.Bank, AgentID: old.AgentID, UserID: old.UserID, Kind: old.Kind,
		Key: old.Key, Importance: &old.Importance, Pinned: old.Pinned, Details: old.Details, Supersedes: old.ID,
	}
	if fact.Kind == client.KindDecision {
		fact.Details = decisionDetails(r, old.Details)
	}
	successor, err := r.API.CreateFact(r.Ctx(), fact)
	if err != nil {
		return err
	}
	return r.Redirect(formScope(r).Link("facts/" + successor.ID))
}

// changeFact pins, unpins, accepts or rejects.
func changeFact(r *site.Request) error {
	change := client.FactPatch{Status: client.FactStatus(r.Field("status"))}
	if r.In.Form.Has("pinned") {
		change.Pinned = new(r.Field("pinned") == "true")
	}
	if _, err := r.API.UpdateFact(r.Ctx(), r.ID(), change); err != nil {
		return err
	}
	if change.Status == client.FactActive {
		return r.Redirect(r.Back("successor", r.ID()))
	}
	return r.Redirect("")
}

func deleteFact(r *site.Request) error {
	if err := r.API.DeleteFact(r.Ctx(), r.ID()); err != nil {
		return err
	}
	return r.Redirect(formScope(r).Link("memory"))
}

func formScope(r *site.Request) site.Scope {
	return site.Scope{Agent: r.Field("agent"), User: r.Field("user")}
}
