package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/pkg/client"
)

const (
	maxQuotes     = 10
	maxQuoteRunes = 400
	maxHistory    = 50
	quoteLoaders  = 8
)

type factPage struct {
	shownFact
	// History is the fact among its other versions, the newest first.
	History []client.Fact
}

// A quote is the start of a message that a fact rests on.
type quote struct {
	client.Message
	Excerpt string
}

func factLink(id string) string { return root + "/facts/" + url.PathEscape(id) }

func showFact(r *request) error {
	fact, err := r.api.GetFact(r.ctx(), r.id())
	if err != nil {
		return err
	}
	page := factPage{shownFact: r.present(fact)}
	if page.Quotes, err = r.quotes(fact); err != nil {
		return err
	}
	if page.History, err = r.history(fact); err != nil {
		return err
	}
	// A shared fact names no agent or no user, and the latest chat then fills in.
	for name, id := range map[string]string{"agent": fact.AgentID, "user": fact.UserID} {
		if id != "" {
			r.in.Form.Set(name, id)
		}
	}
	scope, err := r.scope()
	if err != nil {
		return err
	}
	return r.show("fact", layout{Title: "Fact", Section: "memory", Scope: scope, Main: page})
}

// quotes leaves out sources that are deleted or beyond the key's reach.
func (r *request) quotes(fact client.Fact) ([]quote, error) {
	var quotes []quote
	for _, source := range fact.Sources[:min(len(fact.Sources), maxQuotes)] {
		message, err := r.api.GetMessage(r.ctx(), source.ChatID, source.MessageID)
		if errors.Is(err, client.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		excerpt := message.Content.Text
		if runes := []rune(excerpt); len(runes) > maxQuoteRunes {
			excerpt = string(runes[:maxQuoteRunes]) + "…"
		}
		quotes = append(quotes, quote{message, excerpt})
	}
	return quotes, nil
}

func (r *request) quoteAll(bankPages []bankPage) error {
	var loads errgroup.Group
	loads.SetLimit(quoteLoaders)
	for _, bankPage := range bankPages {
		for i := range bankPage.Facts {
			loads.Go(func() (err error) {
				bankPage.Facts[i].Quotes, err = r.quotes(bankPage.Facts[i].Fact)
				return err
			})
		}
	}
	return loads.Wait()
}

func (r *request) history(fact client.Fact) ([]client.Fact, error) {
	if fact.Key == "" {
		return r.lineage(fact)
	}
	versions, err := r.api.ListFacts(r.ctx(), client.FactQuery{
		Bank: fact.Bank, AgentID: fact.AgentID, UserID: fact.UserID, Key: fact.Key, Status: client.FactAnyStatus, Limit: maxHistory,
	})
	return versions.Items, err
}

// lineage follows the links between facts that have no key to find each other by.
func (r *request) lineage(fact client.Fact) ([]client.Fact, error) {
	line := []client.Fact{fact}
	for line[0].SupersededBy != "" && len(line) < maxHistory {
		successor, err := r.api.GetFact(r.ctx(), line[0].SupersededBy)
		if errors.Is(err, client.ErrNotFound) {
			break
		} else if err != nil {
			return nil, err
		}
		line = slices.Insert(line, 0, successor)
	}
	for i := len(line) - 1; i < len(line) && len(line) < maxHistory; i++ {
		predecessors, err := r.api.ListFacts(r.ctx(), client.FactQuery{
			Bank: fact.Bank, AgentID: fact.AgentID, UserID: fact.UserID, SupersededBy: line[i].ID,
		})
		if err != nil {
			return nil, err
		}
		line = append(line, predecessors.Items...)
	}
	return line, nil
}

func addFact(r *request) error {
	fact := client.NewFact{
		Text: strings.TrimSpace(r.field("text")), Bank: client.Bank(r.field("bank")), Kind: client.FactKind(r.field("kind")),
		AgentID: r.field("agent"), UserID: r.field("user"), Key: strings.TrimSpace(r.field("key")), Pinned: r.in.Form.Has("pinned"),
	}
	if fact.Kind == client.KindDecision {
		fact.Details = r.decisionDetails(nil)
	}
	if _, err := r.api.CreateFact(r.ctx(), fact); err != nil {
		return err
	}
	return r.redirect(scope{fact.AgentID, fact.UserID}.Link("memory"))
}

// decisionDetails puts the form's state and questions into a decision's details, and keeps the rest of them.
func (r *request) decisionDetails(earlier json.RawMessage) json.RawMessage {
	var details map[string]json.RawMessage
	if json.Unmarshal(earlier, &details) != nil || details == nil {
		details = map[string]json.RawMessage{}
	}
	questions := []string{}
	for line := range strings.Lines(r.field("questions")) {
		if question := strings.TrimSpace(line); question != "" {
			questions = append(questions, question)
		}
	}
	delete(details, "open_questions")
	// Strings, and JSON that has just been decoded, always encode.
	details["state"], _ = json.Marshal(cmp.Or(r.field("state"), "open"))
	details["openQuestions"], _ = json.Marshal(questions)
	encoded, _ := json.Marshal(details)
	return encoded
}

func supersedeFact(r *request) error {
	old, err := r.api.GetFact(r.ctx(), r.id())
	if err != nil {
		return err
	}
	fact := client.NewFact{
		Text: strings.TrimSpace(r.field("text")), Bank: old.Bank, AgentID: old.AgentID, UserID: old.UserID, Kind: old.Kind,
		Key: old.Key, Importance: &old.Importance, Pinned: old.Pinned, Details: old.Details, Supersedes: old.ID,
	}
	if fact.Kind == client.KindDecision {
		fact.Details = r.decisionDetails(old.Details)
	}
	successor, err := r.api.CreateFact(r.ctx(), fact)
	if err != nil {
		return err
	}
	return r.redirect(factLink(successor.ID))
}

// changeFact pins, unpins, accepts or rejects.
func changeFact(r *request) error {
	change := client.FactPatch{Status: client.FactStatus(r.field("status"))}
	if r.in.Form.Has("pinned") {
		change.Pinned = new(r.field("pinned") == "true")
	}
	if _, err := r.api.UpdateFact(r.ctx(), r.id(), change); err != nil {
		return err
	}
	return r.redirect("")
}

func deleteFact(r *request) error {
	if err := r.api.DeleteFact(r.ctx(), r.id()); err != nil {
		return err
	}
	return r.redirect(scope{r.field("agent"), r.field("user")}.Link("memory"))
}
