package transfer

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/fact/history"
)

func (s *Service) exportTombstones(ctx context.Context, caller access.Caller, emit func(json.RawMessage) error) error {
	for after := ""; ; {
		page, err := s.tombstones.Tombstones(ctx, caller.Tenant, caller.Binding(), after, exportPageSize)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, tombstone := range page {
			after, tombstone.DeletedAt = tombstone.ID, tombstone.DeletedAt.UTC()
			outside, err := s.chatsOutside(ctx, caller, []domain.Fact{{Sources: tombstone.Sources}})
			if err != nil {
				return err
			}
			line, err := json.Marshal(domain.TombstoneRecord{
				Type: domain.RecordDeletedFact, TombstoneData: tombstone.TombstoneData, Bank: tombstone.Owner.Bank(), AgentID: tombstone.Owner.AgentID, UserID: tombstone.Owner.UserID,
				Sources: domain.RecordSources(slices.DeleteFunc(tombstone.Sources, func(source domain.SourceMessage) bool { return outside[source.ChatID] })),
			})
			if err != nil {
				return err
			}
			if err := emit(line); err != nil {
				return err
			}
		}
	}
}

// importTombstone stores a tombstone, unless the bank has it or has the fact: an import deletes nothing.
func (s *Service) importTombstone(ctx context.Context, caller access.Caller, line json.RawMessage) (chat.WriteOutcome, error) {
	var record domain.TombstoneRecord
	if err := json.Unmarshal(line, &record); err != nil || !record.Valid() {
		return "", apperr.Field(domain.RecordDeletedFact, "must be as an export wrote it")
	}
	owner, err := domain.WritableBank(caller, record.Bank, record.AgentID, record.UserID)
	if err != nil {
		return "", err
	}
	tombstone := domain.Tombstone{TombstoneData: record.TombstoneData, Owner: owner}
	tombstone.ID = domain.Entity.New()
	if tombstone.Sources, err = s.resolve(ctx, caller, record.Sources); err != nil {
		return "", err
	}
	identity := domain.Digest(tombstone.Identity)
	query := domain.BankQuery{Owner: owner, Facts: []domain.Fact{{Identity: identity, Sources: tombstone.Sources}}, Bulk: true}
	return chat.Deleted, s.writer.Revise(ctx, caller, query, func(bank history.Bank) error {
		known := bank.Find(func(known *domain.Fact) bool { return known.Identity == identity })
		if known == nil && !slices.Contains(slices.Concat(bank.Deleted, bank.Aliased), identity) {
			bank.NewTombstones = append(bank.NewTombstones, tombstone)
		}
		return nil
	})
}
