// Package transfer writes facts and the records of deleted facts into an export, and reads them back in
// an import. The chat slice owns the file, and calls this package for these records.
package transfer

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
	"github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/fact/facts"
	"github.com/threadkeep/threadkeep/services/fact/history"
)

const exportPageSize = 500

// Service writes and reads the facts in an export. It implements chat.FactRecords.
type Service struct {
	tombstones domain.ITombstoneReader
	chats      domain.IChatReader
	facts      *facts.Service
	writer     *history.Writer
}

// NewService returns a Service.
func NewService(tombstones domain.ITombstoneReader, chats domain.IChatReader, reader *facts.Service, writer *history.Writer) *Service {
	return &Service{tombstones: tombstones, chats: chats, facts: reader, writer: writer}
}

// RecordTypes implements chat.FactRecords.
func (*Service) RecordTypes() []string { return []string{domain.RecordFact, domain.RecordDeletedFact} }

// ExportRecords implements chat.FactRecords. It emits facts of every status and then tombstones, from the banks that lie inside the filter.
func (s *Service) ExportRecords(ctx context.Context, caller access.Caller, filter access.Filter, emit func(json.RawMessage) error) error {
	caller.AgentID, caller.UserID = filter.AgentID, filter.UserID
	for query := (domain.Query{Status: domain.AnyStatus, Limit: exportPageSize}); ; {
		page, err := s.facts.List(ctx, caller, query)
		if err != nil {
			return err
		}
		outside, err := s.chatsOutside(ctx, caller, page.Facts)
		if err != nil {
			return err
		}
		for _, fact := range page.Facts {
			// An import would take a source that is not in the file for a deleted one, and drop the fact.
			fact.Sources = slices.DeleteFunc(fact.Sources, func(source domain.SourceMessage) bool { return outside[source.ChatID] })
			var line bytes.Buffer
			encoder := json.NewEncoder(&line)
			encoder.SetEscapeHTML(false)
			if err := encoder.Encode(fact.Record()); err != nil {
				return err
			}
			if err := emit(bytes.TrimSpace(line.Bytes())); err != nil {
				return err
			}
		}
		if query.After = page.Next; page.Next == nil {
			return s.exportTombstones(ctx, caller, emit)
		}
	}
}

// chatsOutside tells which of the facts' source chats the caller does not reach.
func (s *Service) chatsOutside(ctx context.Context, caller access.Caller, page []domain.Fact) (map[string]bool, error) {
	outside := map[string]bool{}
	for _, fact := range page {
		for _, source := range fact.Sources {
			if _, known := outside[source.ChatID]; known || !caller.Bound() {
				continue
			}
			found, err := s.chats.GetChat(ctx, access.TenantCaller(caller.Tenant), chat.ChatRef{ChatID: source.ChatID})
			if err != nil && !errors.Is(err, chat.ErrChatNotFound) {
				return nil, err
			}
			outside[source.ChatID] = err == nil && !caller.Reaches(found.Owner())
		}
	}
	return outside, nil
}

// ImportRecord implements chat.FactRecords. It knows a fact by its bank, its statement and its date.
func (s *Service) ImportRecord(ctx context.Context, caller access.Caller, line json.RawMessage) (chat.WriteOutcome, error) {
	var record domain.Record
	if err := json.Unmarshal(cleantext.JSON(line), &record); err != nil {
		if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return "", apperr.Field(mistyped.Field, "must not be a JSON %s", mistyped.Value)
		}
		return "", apperr.Field("fact", "must be a JSON object whose dates are in RFC 3339")
	}
	if record.Type == domain.RecordDeletedFact {
		return s.importTombstone(ctx, caller, line)
	}
	fact, err := record.ToFact(caller)
	if err != nil {
		return "", err
	}
	if fact.Sources, err = s.resolve(ctx, caller, record.Sources); err != nil {
		return "", err
	}

	var outcome chat.WriteOutcome
	query := domain.BankQuery{Owner: fact.Owner, IDs: []string{fact.ID}, Facts: []domain.Fact{fact}, Bulk: true}
	err = s.writer.Revise(ctx, caller, query, func(bank history.Bank) error {
		outcome = restore(bank, fact, len(record.Sources) > 0)
		return nil
	})
	return outcome, err
}

// resolve returns the sources that exist here, under their ids here.
func (s *Service) resolve(ctx context.Context, caller access.Caller, inFile []domain.RecordSource) ([]domain.SourceMessage, error) {
	if len(inFile) == 0 {
		return nil, nil
	}
	refs := make([]chat.MessageRef, len(inFile))
	for i, source := range inFile {
		refs[i] = chat.MessageRef(source)
	}
	refs, err := s.chats.ResolveImported(ctx, caller, refs)
	if err != nil {
		return nil, err
	}
	var sources []domain.SourceMessage
	for _, ref := range domain.Distinct(refs) {
		message, err := s.chats.GetMessage(ctx, caller, ref)
		if err == nil {
			sources = append(sources, domain.SourceMessage{ChatID: ref.ChatID, MessageID: ref.MessageID, Seq: message.Seq})
		} else if !apperr.IsKind(err, apperr.NotFound) {
			return nil, err
		}
	}
	return sources, nil
}

// restore stores an imported fact with its history, unless the bank has it or had it.
func restore(bank history.Bank, fact domain.Fact, sourced bool) chat.WriteOutcome {
	fact.Sources = slices.DeleteFunc(slices.Clone(fact.Sources), func(source domain.SourceMessage) bool { return slices.Contains(bank.DeletedSources, source) })
	switch duplicate := bank.Duplicate(&fact); {
	case bank.Find(func(known *domain.Fact) bool { return known.Identity == fact.Identity }) != nil, slices.Contains(bank.Aliased, fact.Identity):
		return chat.Repeated
	case fact.Status == domain.Active && duplicate != nil:
		bank.NewAliases = append(bank.NewAliases, domain.Alias{Identity: fact.Identity, FactID: duplicate.ID})
		return chat.Repeated
	case slices.Contains(bank.Deleted, fact.Identity), sourced && len(fact.Sources) == 0:
		return chat.Deleted
	case bank.ByID(fact.ID) != nil:
		// The file gives one id to two different facts.
		fact.ID = domain.Entity.New()
	}
	if fact.CreatedAt.IsZero() {
		// It must be known both from this file and from an export, which will have the date that it gets now.
		bank.NewAliases = append(bank.NewAliases, domain.Alias{Identity: fact.Identity, FactID: fact.ID})
		fact.Identity = fact.IdentityAt(bank.Now)
	}
	if fact.Status != domain.Active {
		bank.Add(fact, fact.Status)
		return chat.Stored
	}

	from := bank.DateOf(fact)
	if last := len(fact.Periods) - 1; last >= 0 {
		from, fact.Periods = fact.Periods[last].From, slices.Clone(fact.Periods[:last])
	}
	if newer := bank.NewerConflict(&fact); newer != nil {
		if until := newer.LastChange(); from.Before(until) {
			fact.Periods = append(fact.Periods, domain.Period{From: from, Until: until})
		}
		bank.Add(fact, domain.Superseded).SupersededBy = newer.ID
	} else if fact.SetBy == domain.ByUser && bank.OpposesOperator(&fact) {
		bank.Add(fact, domain.Candidate)
	} else {
		bank.Activate(bank.Add(fact, domain.Candidate), from)
	}
	return chat.Stored
}
