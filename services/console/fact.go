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

func showFact(v *visit) error {
	fact, err := v.api.GetFact(v.ctx(), v.id())
	if err != nil {
		return err
	}
	page := factPage{shownFact: v.present(fact)}
	if page.Quotes, err = v.quotes(fact); err != nil {
		return err
	}
	if page.History, err = v.history(fact); err != nil {
		return err
	}
	// A shared fact names no agent or no user, and the latest chat then fills in.
	for name, id := range map[string]string{"agent": fact.AgentID, "user": fact.UserID} {
		if id != "" {
			v.r.Form.Set(name, id)
		}
	}
	scope, err := v.scope()
	if err != nil {
		return err
	}
	return v.show("fact", frame{Title: "Fact", Section: "memory", Scope: scope, Main: page})
}

// quotes leaves out sources that are deleted or beyond the key's reach.
func (v *visit) quotes(fact client.Fact) ([]quote, error) {
	var quotes []quote
	for _, source := range fact.Sources[:min(len(fact.Sources), maxQuotes)] {
		message, err := v.api.GetMessage(v.ctx(), source.ChatID, source.MessageID)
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

func (v *visit) quoteAll(shelves []shelf) error {
	var loads errgroup.Group
	loads.SetLimit(quoteLoaders)
	for _, shelf := range shelves {
		for i := range shelf.Facts {
			loads.Go(func() (err error) {
				shelf.Facts[i].Quotes, err = v.quotes(shelf.Facts[i].Fact)
				return err
			})
		}
	}
	return loads.Wait()
}

func (v *visit) history(fact client.Fact) ([]client.Fact, error) {
	if fact.Key == "" {
		return v.lineage(fact)
	}
	versions, err := v.api.ListFacts(v.ctx(), client.FactQuery{
		Bank: fact.Bank, AgentID: fact.AgentID, UserID: fact.UserID, Key: fact.Key, Status: client.FactAnyStatus, Limit: maxHistory,
	})
	return versions.Items, err
}

// lineage follows the links between facts that have no key to find each other by.
func (v *visit) lineage(fact client.Fact) ([]client.Fact, error) {
	line := []client.Fact{fact}
	for line[0].SupersededBy != "" && len(line) < maxHistory {
		successor, err := v.api.GetFact(v.ctx(), line[0].SupersededBy)
		if errors.Is(err, client.ErrNotFound) {
			break
		} else if err != nil {
			return nil, err
		}
		line = slices.Insert(line, 0, successor)
	}
	for i := len(line) - 1; i < len(line) && len(line) < maxHistory; i++ {
		predecessors, err := v.api.ListFacts(v.ctx(), client.FactQuery{
			Bank: fact.Bank, AgentID: fact.AgentID, UserID: fact.UserID, SupersededBy: line[i].ID,
		})
		if err != nil {
			return nil, err
		}
		line = append(line, predecessors.Items...)
	}
	return line, nil
}

func addFact(v *visit) error {
	fact := client.NewFact{
		Text: strings.TrimSpace(v.field("text")), Bank: client.Bank(v.field("bank")), Kind: client.FactKind(v.field("kind")),
		AgentID: v.field("agent"), UserID: v.field("user"), Key: strings.TrimSpace(v.field("key")), Pinned: v.r.Form.Has("pinned"),
	}
	if fact.Kind == client.KindDecision {
		fact.Details = v.decisionDetails(nil)
	}
	if _, err := v.api.CreateFact(v.ctx(), fact); err != nil {
		return err
	}
	return v.redirect(scope{fact.AgentID, fact.UserID}.Link("memory"))
}

// decisionDetails puts the form's state and questions into a decision's details, and keeps the rest of them.
func (v *visit) decisionDetails(earlier json.RawMessage) json.RawMessage {
	var details map[string]json.RawMessage
	if json.Unmarshal(earlier, &details) != nil || details == nil {
		details = map[string]json.RawMessage{}
	}
	questions := []string{}
	for line := range strings.Lines(v.field("questions")) {
		if question := strings.TrimSpace(line); question != "" {
			questions = append(questions, question)
		}
	}
	delete(details, "open_questions")
	// Strings, and JSON that has just been decoded, always encode.
	details["state"], _ = json.Marshal(cmp.Or(v.field("state"), "open"))
	details["openQuestions"], _ = json.Marshal(questions)
	encoded, _ := json.Marshal(details)
	return encoded
}

func supersedeFact(v *visit) error {
	old, err := v.api.GetFact(v.ctx(), v.id())
	if err != nil {
		return err
	}
	fact := client.NewFact{
		Text: strings.TrimSpace(v.field("text")), Bank: old.Bank, AgentID: old.AgentID, UserID: old.UserID, Kind: old.Kind,
		Key: old.Key, Importance: &old.Importance, Pinned: old.Pinned, Details: old.Details, Supersedes: old.ID,
	}
	if fact.Kind == client.KindDecision {
		fact.Details = v.decisionDetails(old.Details)
	}
	successor, err := v.api.CreateFact(v.ctx(), fact)
	if err != nil {
		return err
	}
	return v.redirect(factLink(successor.ID))
}

// changeFact pins, unpins, accepts or rejects.
func changeFact(v *visit) error {
	change := client.FactPatch{Status: client.FactStatus(v.field("status"))}
	if v.r.Form.Has("pinned") {
		change.Pinned = new(v.field("pinned") == "true")
	}
	if _, err := v.api.UpdateFact(v.ctx(), v.id(), change); err != nil {
		return err
	}
	return v.redirect("")
}

func deleteFact(v *visit) error {
	if err := v.api.DeleteFact(v.ctx(), v.id()); err != nil {
		return err
	}
	return v.redirect(scope{v.field("agent"), v.field("user")}.Link("memory"))
}
