// Package erasure removes a user's or an agent's data, and reports when every store has done so.
package erasure

import (
	"context"
	"errors"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/chatlog"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// Eraser accepts erasures and sees them through. All their state is in the store, so any replica can resume one.
type Eraser struct {
	erasures  domain.IErasureGateway
	logs      *chatlog.Store
	signals   domain.ISignalGateway
	archiving bool
}

// NewEraser returns an Eraser. archiving says whether there is a bucket.
func NewEraser(erasures domain.IErasureGateway, logs *chatlog.Store, signals domain.ISignalGateway, archiving bool) *Eraser {
	return &Eraser{erasures: erasures, logs: logs, signals: signals, archiving: archiving}
}

// Erase starts erasing what exists now of an agent, a user, or the two together.
func (e *Eraser) Erase(ctx context.Context, caller access.Caller, whose access.Filter) (domain.Erasure, error) {
	if caller.Restricted() {
		return domain.Erasure{}, access.ErrForbidden.Saying("This key may not start an erasure. Mint it as trusted to allow that.")
	}
	// Checked before the binding fills anything in, so that an empty request never erases a whole agent.
	if whose == (access.Filter{}) {
		return domain.Erasure{}, apperr.Field("userId", "or agentId is required")
	}
	filter, err := caller.Filter(whose.AgentID, whose.UserID)
	if err != nil {
		return domain.Erasure{}, err
	}
	erasure, err := e.erasures.Accept(ctx, caller.Tenant, filter)
	if err != nil {
		return domain.Erasure{}, err
	}
	e.signals.Signal()
	return e.settle(ctx, caller, erasure)
}

// Get returns an erasure's progress.
func (e *Eraser) Get(ctx context.Context, caller access.Caller, id string) (domain.Erasure, error) {
	erasure, err := e.erasures.Get(ctx, caller.Tenant, caller.Binding(), id)
	if err != nil || !erasure.DoneAt.IsZero() {
		return erasure, err
	}
	return e.settle(ctx, caller, erasure)
}

// settle reports on an unfinished erasure, and finishes it if nothing remains.
func (e *Eraser) settle(ctx context.Context, caller access.Caller, erasure domain.Erasure) (domain.Erasure, error) {
	progress, err := e.erasures.Progress(ctx, caller.Tenant, erasure.ID)
	if err != nil {
		return domain.Erasure{}, err
	}
	if erasure.Stores = reports(progress, e.archiving); erasure.Status() != domain.ErasureDone {
		return erasure, nil
	}
	if err := e.erasures.Finish(ctx, caller.Tenant, erasure.ID, erasure.Stores); err != nil {
		return domain.Erasure{}, err
	}
	return e.erasures.Get(ctx, caller.Tenant, caller.Binding(), erasure.ID)
}

func reports(r domain.ErasureProgress, archiving bool) []domain.StoreReport {
	chats := report("chats", r.Messages || r.Running,
		noteIf(r.Messages && r.CleanFailed, "Deleting messages has failed, and is being tried again. See the chat role's log."))
	if r.Running && chats.Status == domain.ErasurePending {
		chats.Note = "Waiting for running turns and jobs to stop."
	}
	// Facts go in the commit that accepts the erasure.
	stores := []domain.StoreReport{
		chats,
		report("facts", false, ""),
		report("index", r.Index, noteIf(r.IndexFailed, "Indexing keeps failing. See the worker's log.")),
	}
	if archiving || r.Objects {
		stores = append(stores, report("archive", r.Objects, noteIf(r.ObjectFailure != "", "The bucket at ARCHIVE_URL fails to delete "+r.ObjectFailure+".")))
	}
	for _, consumer := range r.Consumers {
		store := report(consumer.Name, consumer.Waiting, consumer.Failure)
		if store.Status == domain.ErasureDone {
			store.Note = consumer.Note
		}
		stores = append(stores, store)
	}
	return stores
}

func report(store string, waiting bool, failure string) domain.StoreReport {
	switch {
	case !waiting:
		return domain.StoreReport{Name: store, Status: domain.ErasureDone}
	case failure != "":
		return domain.StoreReport{Name: store, Status: domain.ErasureFailed, Note: failure}
	default:
		return domain.StoreReport{Name: store, Status: domain.ErasurePending}
	}
}

func noteIf(applies bool, note string) string {
	if applies {
		return note
	}
	return ""
}

// Advance does the chat store's part of every unfinished erasure, and finishes those that wait for nothing else.
func (e *Eraser) Advance(ctx context.Context) error {
	unfinished, err := e.erasures.Unfinished(ctx)
	for _, ref := range unfinished {
		err = errors.Join(err, e.advance(ctx, ref))
	}
	return err
}

func (e *Eraser) advance(ctx context.Context, ref domain.TenantRef) error {
	for more := true; more; {
		if err := e.logs.Write(ctx, ref.Tenant, func() (err error) {
			more, err = e.erasures.Clean(ctx, ref.Tenant, ref.ID)
			return err
		}); err != nil {
			return errors.Join(err, e.erasures.Fail(ctx, ref.Tenant, ref.ID))
		}
	}
	_, err := e.Get(ctx, access.TenantCaller(ref.Tenant), ref.ID)
	return err
}
