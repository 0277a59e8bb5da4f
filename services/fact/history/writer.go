package history

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/fact/domain"
)

// Writer is the only way to change a bank. Each change checks the caller's rights, and wakes the index worker.
type Writer struct {
	store   domain.IFactWriter
	chats   domain.IChatReader
	signals chat.ISignalGateway
}

// NewWriter returns a Writer.
func NewWriter(store domain.IFactWriter, chats domain.IChatReader, signals chat.ISignalGateway) *Writer {
	return &Writer{store: store, chats: chats, signals: signals}
}

// Prepare checks a draft, and looks its sources up.
func (w *Writer) Prepare(ctx context.Context, caller access.Caller, draft domain.Draft, owner domain.BankOwner, origin domain.Origin) (domain.Fact, error) {
	fact, err := draft.ToFact(owner, origin)
	if err != nil {
		return domain.Fact{}, err
	}
	fact.Sources, fact.SetBy = nil, domain.AuthorOf(caller, origin)
	for i, source := range draft.Sources {
		source.Seq, err = w.seqOf(ctx, caller, source, origin)
		if errors.Is(err, chat.ErrChatNotFound) || errors.Is(err, chat.ErrMessageNotFound) {
			err = apperr.Field(fmt.Sprintf("sources[%d]", i), "must be an existing message that memory may hold")
		}
		if err != nil {
			return domain.Fact{}, err
		}
		fact.Sources = domain.Distinct(append(fact.Sources, source))
	}
	return fact, nil
}

func (w *Writer) seqOf(ctx context.Context, caller access.Caller, source domain.SourceMessage, origin domain.Origin) (int64, error) {
	message, err := w.chats.GetMessage(ctx, caller, chat.MessageRef{ChatID: source.ChatID, MessageID: source.MessageID})
	// A turn has checked its own message, which memory_forget may have taken out of memory since: "Forget Alder, it is Birch now".
	if err == nil && message.NoMemory && origin != domain.OriginAgent {
		err = chat.ErrMessageNotFound
	}
	return message.Seq, err
}

// WriteOne stores the one fact of a query, as decide sees fit, on condition that its sources are still usable.
func (w *Writer) WriteOne(ctx context.Context, caller access.Caller, query domain.BankQuery, decide func(Bank) (fact *domain.Fact, repeated bool, err error)) (domain.WriteResult, error) {
	var written domain.WriteResult
	err := w.Revise(ctx, caller, query, func(bank Bank) error {
		if i := slices.IndexFunc(query.Facts[0].Sources, bank.Unusable); i >= 0 {
			return apperr.Field(fmt.Sprintf("sources[%d]", i), "must not be deleted, cleared, or in a chat whose memory is off")
		}
		fact, repeated, err := decide(bank)
		if err != nil {
			return err
		}
		written = domain.WriteResult{Fact: *fact, Repeated: repeated}
		return nil
	})
	return written, err
}

// Revise locks a bank, and stores what the function changes in it. The function may run more than once.
func (w *Writer) Revise(ctx context.Context, caller access.Caller, query domain.BankQuery, revise func(Bank) error) error {
	defer w.signals.Signal()
	return w.store.Revise(ctx, caller.Tenant, query, func(bank *domain.LockedBank) error {
		pinned := bank.PinnedChars
		if err := revise(Bank{bank}); err != nil {
			return err
		}
		return bank.Check(caller, pinned)
	})
}

// Delete removes a fact for good. Extraction will not bring it back from its sources, nor from the messages in askedIn.
func (w *Writer) Delete(ctx context.Context, caller access.Caller, fact domain.Fact, askedIn []domain.SourceMessage) error {
	if fact.Protected() && caller.Restricted() {
		return domain.ErrProtected
	}
	defer w.signals.Signal()
	return w.store.Delete(ctx, caller.Tenant, fact, askedIn)
}
