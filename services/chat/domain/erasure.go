package domain

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// ErasureStatus is how far an erasure, or one store's part in it, has come.
type ErasureStatus string

// The statuses. Failed is not final: the work is tried again until it is done.
const (
	ErasurePending ErasureStatus = "pending"
	ErasureFailed  ErasureStatus = "failed"
	ErasureDone    ErasureStatus = "done"
)

// Erasure is the removal of a user's or an agent's data from every store.
type Erasure struct {
	ID         string
	Stores     []StoreReport
	AcceptedAt time.Time
	// DoneAt is zero until every store has confirmed.
	DoneAt time.Time
}

// StoreReport is one store's part in an erasure. Its JSON names are stored.
type StoreReport struct {
	Name   string        `json:"name"`
	Status ErasureStatus `json:"status"`
	Note   string        `json:"note,omitempty"`
}

// Status sums up the stores.
func (e Erasure) Status() ErasureStatus {
	for _, status := range []ErasureStatus{ErasureFailed, ErasurePending} {
		if slices.ContainsFunc(e.Stores, func(store StoreReport) bool { return store.Status == status }) {
			return status
		}
	}
	return ErasureDone
}

// Remainder is what an erasure is still waiting for, as of one moment.
type Remainder struct {
	// Messages remain to be deleted; Running turns or jobs have yet to stop.
	Messages, Running  bool
	CleanFailed        bool
	Index, IndexFailed bool
	Objects            bool
	// ObjectFailure names an object that a sweep could not delete, and the reason.
	ObjectFailure string
	Consumers     []ConsumerRemainder
}

// ConsumerRemainder is what an erasure is waiting for of a consumer of removals.
type ConsumerRemainder struct {
	Name    string
	Note    string
	Waiting bool
	Failure string
}

// IErasureGateway carries out erasures in the chat store.
type IErasureGateway interface {
	// Accept makes the matching chats unreachable, hides them and the notes that quote them from search,
	// revokes the matching keys, cancels running work and announces the removal, in one commit.
	Accept(ctx context.Context, tenant access.Tenant, filter access.Filter) (Erasure, error)
	// Get returns an erasure that lies within reach. Only a finished one has Stores.
	Get(ctx context.Context, tenant access.Tenant, reach access.Filter, id string) (Erasure, error)
	// Unfinished lists the erasures that are not done, oldest first.
	Unfinished(ctx context.Context) ([]TenantRef, error)
	// Clean deletes some of the messages that an erasure has left, and reports whether more may remain.
	Clean(ctx context.Context, tenant access.Tenant, id string) (bool, error)
	// Fail records that cleaning has failed.
	Fail(ctx context.Context, tenant access.Tenant, id string) error
	Remainder(ctx context.Context, tenant access.Tenant, id string) (Remainder, error)
	// Finish stores the final report, and forgets whose data it was.
	Finish(ctx context.Context, tenant access.Tenant, id string, stores []StoreReport) error
}

// Eraser accepts erasures and sees them through. All their state is in the store, so any replica can resume one.
type Eraser struct {
	erasures IErasureGateway
	logs     *Logs
	options  Options
}

// NewEraser returns an Eraser.
func NewEraser(erasures IErasureGateway, logs *Logs, options Options) *Eraser {
	return &Eraser{erasures: erasures, logs: logs, options: options}
}

// Erase starts erasing what exists now of an agent, a user, or the two together.
func (e *Eraser) Erase(ctx context.Context, caller access.Caller, whose access.Filter) (Erasure, error) {
	if caller.Restricted() {
		return Erasure{}, access.ErrForbidden.Saying("This key may not start an erasure. Mint it as trusted to allow that.")
	}
	// Checked before the binding fills anything in, so that an empty request never erases a whole agent.
	if whose == (access.Filter{}) {
		return Erasure{}, apperr.Field("userId", "or agentId is required")
	}
	filter, err := caller.Filter(whose.AgentID, whose.UserID)
	if err != nil {
		return Erasure{}, err
	}
	erasure, err := e.erasures.Accept(ctx, caller.Tenant, filter)
	if err != nil {
		return Erasure{}, err
	}
	e.logs.signals.Signal()
	return e.settle(ctx, caller, erasure)
}

// Get returns an erasure's progress.
func (e *Eraser) Get(ctx context.Context, caller access.Caller, id string) (Erasure, error) {
	erasure, err := e.erasures.Get(ctx, caller.Tenant, caller.Binding(), id)
	if err != nil || !erasure.DoneAt.IsZero() {
		return erasure, err
	}
	return e.settle(ctx, caller, erasure)
}

// settle reports on an unfinished erasure, and finishes it if nothing remains.
func (e *Eraser) settle(ctx context.Context, caller access.Caller, erasure Erasure) (Erasure, error) {
	remainder, err := e.erasures.Remainder(ctx, caller.Tenant, erasure.ID)
	if err != nil {
		return Erasure{}, err
	}
	if erasure.Stores = remainder.reports(e.options.Archiving); erasure.Status() != ErasureDone {
		return erasure, nil
	}
	if err := e.erasures.Finish(ctx, caller.Tenant, erasure.ID, erasure.Stores); err != nil {
		return Erasure{}, err
	}
	return e.erasures.Get(ctx, caller.Tenant, caller.Binding(), erasure.ID)
}

func (r Remainder) reports(archiving bool) []StoreReport {
	chats := report("chats", r.Messages || r.Running,
		noteIf(r.Messages && r.CleanFailed, "Deleting messages has failed, and is being tried again. See the chat role's log."))
	if r.Running && chats.Status == ErasurePending {
		chats.Note = "Waiting for running turns and jobs to stop."
	}
	// Facts go in the commit that accepts the erasure.
	stores := []StoreReport{
		chats,
		report("facts", false, ""),
		report("index", r.Index, noteIf(r.IndexFailed, "Indexing keeps failing. See the worker's log.")),
	}
	if archiving || r.Objects {
		stores = append(stores, report("archive", r.Objects, noteIf(r.ObjectFailure != "", "The bucket at ARCHIVE_URL fails to delete "+r.ObjectFailure+".")))
	}
	for _, consumer := range r.Consumers {
		store := report(consumer.Name, consumer.Waiting, consumer.Failure)
		if store.Status == ErasureDone {
			store.Note = consumer.Note
		}
		stores = append(stores, store)
	}
	return stores
}

func report(store string, waiting bool, failure string) StoreReport {
	switch {
	case !waiting:
		return StoreReport{Name: store, Status: ErasureDone}
	case failure != "":
		return StoreReport{Name: store, Status: ErasureFailed, Note: failure}
	default:
		return StoreReport{Name: store, Status: ErasurePending}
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

func (e *Eraser) advance(ctx context.Context, ref TenantRef) error {
	for more := true; more; {
		if err := e.logs.write(ctx, ref.Tenant, func() (err error) {
			more, err = e.erasures.Clean(ctx, ref.Tenant, ref.ID)
			return err
		}); err != nil {
			return errors.Join(err, e.erasures.Fail(ctx, ref.Tenant, ref.ID))
		}
	}
	_, err := e.Get(ctx, access.TenantCaller(ref.Tenant), ref.ID)
	return err
}
