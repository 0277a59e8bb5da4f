package domain

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

const exportPageSize = 500

// Transfer writes and reads the facts in an export. It implements chat.FactRecords.
type Transfer struct{ service *Service }

// NewTransfer returns a Transfer.
func NewTransfer(service *Service) *Transfer { return &Transfer{service: service} }

// RecordTypes implements chat.FactRecords.
func (*Transfer) RecordTypes() []string { return []string{RecordFact, RecordDeletedFact} }

// ExportRecords implements chat.FactRecords. It emits facts of every status and then tombstones, from the banks that lie inside the filter.
func (t *Transfer) ExportRecords(ctx context.Context, caller access.Caller, filter access.Filter, emit func(json.RawMessage) error) error {
	caller.AgentID, caller.UserID = filter.AgentID, filter.UserID
	for query := (Query{Status: AnyStatus, Limit: exportPageSize}); ; {
		page, err := t.service.List(ctx, caller, query)
		if err != nil {
			return err
		}
		outside, err := t.chatsOutside(ctx, caller, page.Facts)
		if err != nil {
			return err
		}
		for _, fact := range page.Facts {
			// An import would take a source that is not in the file for a deleted one, and drop the fact.
			fact.Sources = slices.DeleteFunc(fact.Sources, func(source SourceMessage) bool { return outside[source.ChatID] })
			var line bytes.Buffer
			encoder := json.NewEncoder(&line)
			encoder.SetEscapeHTML(false)
			if err := encoder.Encode(fact.record()); err != nil {
				return err
			}
			if err := emit(bytes.TrimSpace(line.Bytes())); err != nil {
				return err
			}
		}
		if query.After = page.Next; page.Next == nil {
			return t.exportTombstones(ctx, caller, emit)
		}
	}
}

// chatsOutside tells which of the facts' source chats the caller does not reach.
func (t *Transfer) chatsOutside(ctx context.Context, caller access.Caller, facts []Fact) (map[string]bool, error) {
	outside := map[string]bool{}
	for _, fact := range facts {
		for _, source := range fact.Sources {
			if _, known := outside[source.ChatID]; known || !caller.Bound() {
				continue
			}
			found, err := t.service.chats.GetChat(ctx, access.TenantCaller(caller.Tenant), chat.ChatRef{ChatID: source.ChatID})
			if err != nil && !errors.Is(err, chat.ErrChatNotFound) {
				return nil, err
			}
			outside[source.ChatID] = err == nil && !caller.Reaches(found.Owner())
		}
	}
	return outside, nil
}

// ImportRecord implements chat.FactRecords. It knows a fact by its bank, its statement and its date.
func (t *Transfer) ImportRecord(ctx context.Context, caller access.Caller, line json.RawMessage) (chat.Outcome, error) {
	var record Record
	if err := json.Unmarshal(cleantext.JSON(line), &record); err != nil {
		if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return "", apperr.Field(mistyped.Field, "must not be a JSON %s", mistyped.Value)
		}
		return "", apperr.Field("fact", "must be a JSON object whose dates are in RFC 3339")
	}
	if record.Type == RecordDeletedFact {
		return t.importTombstone(ctx, caller, line)
	}
	fact, err := record.toFact(caller)
	if err != nil {
		return "", err
	}
	if fact.Sources, err = t.resolve(ctx, caller, record.Sources); err != nil {
		return "", err
	}

	var outcome chat.Outcome
	probe := BankQuery{Owner: fact.Owner, IDs: []string{fact.ID}, Facts: []Fact{fact}, Bulk: true}
	err = t.service.revise(ctx, caller, probe, func(ledger *LockedBank) error {
		outcome = ledger.restore(fact, len(record.Sources) > 0)
		return nil
	})
	return outcome, err
}

// resolve returns the sources that exist here, under their ids here.
func (t *Transfer) resolve(ctx context.Context, caller access.Caller, inFile []RecordSource) ([]SourceMessage, error) {
	if len(inFile) == 0 {
		return nil, nil
	}
	refs := make([]chat.MessageRef, len(inFile))
	for i, source := range inFile {
		refs[i] = chat.MessageRef(source)
	}
	refs, err := t.service.chats.ResolveImported(ctx, caller, refs)
	if err != nil {
		return nil, err
	}
	var sources []SourceMessage
	for _, ref := range distinct(refs) {
		message, err := t.service.chats.GetMessage(ctx, caller, ref)
		if err == nil {
			sources = append(sources, SourceMessage{ChatID: ref.ChatID, MessageID: ref.MessageID, Seq: message.Seq})
		} else if !apperr.IsKind(err, apperr.NotFound) {
			return nil, err
		}
	}
	return sources, nil
}

// restore stores an imported fact with its history, unless the bank has it or had it.
func (l *LockedBank) restore(fact Fact, sourced bool) chat.Outcome {
	fact.Sources = slices.DeleteFunc(slices.Clone(fact.Sources), func(source SourceMessage) bool { return slices.Contains(l.DeletedSources, source) })
	switch twin := l.twin(&fact); {
	case l.find(func(known *Fact) bool { return known.Identity == fact.Identity }) != nil, slices.Contains(l.Aliased, fact.Identity):
		return chat.Repeated
	case fact.Status == Active && twin != nil:
		l.NewAliases = append(l.NewAliases, Alias{Identity: fact.Identity, FactID: twin.ID})
		return chat.Repeated
	case slices.Contains(l.Deleted, fact.Identity), sourced && len(fact.Sources) == 0:
		return chat.Deleted
	case l.byID(fact.ID) != nil:
		// The file gives one id to two different facts.
		fact.ID = Entity.New()
	}
	if fact.CreatedAt.IsZero() {
		// It must be known both from this file and from an export, which will have the date that it gets now.
		l.NewAliases = append(l.NewAliases, Alias{Identity: fact.Identity, FactID: fact.ID})
		fact.Identity = fact.identity(l.Now)
	}
	if fact.Status != Active {
		l.add(fact, fact.Status)
		return chat.Stored
	}

	from := l.dateOf(fact)
	if last := len(fact.Periods) - 1; last >= 0 {
		from, fact.Periods = fact.Periods[last].From, slices.Clone(fact.Periods[:last])
	}
	if newer := l.newerRival(&fact); newer != nil {
		if until := newer.lastChange(); from.Before(until) {
			fact.Periods = append(fact.Periods, Period{From: from, Until: until})
		}
		l.add(fact, Superseded).SupersededBy = newer.ID
	} else if fact.SetBy == ByUser && l.opposesOperator(&fact) {
		l.add(fact, Candidate)
	} else {
		l.activate(l.add(fact, Candidate), from)
	}
	return chat.Stored
}
