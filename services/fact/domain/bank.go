package domain

import (
	"cmp"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// Bank says who shares a fact.
type Bank string

// The banks.
const (
	BankOwn    Bank = "own"
	BankAgent  Bank = "agent"
	BankUser   Bank = "user"
	BankTenant Bank = "tenant"
)

// Banks returns every sort of bank, the narrowest first.
func Banks() []Bank { return []Bank{BankOwn, BankAgent, BankUser, BankTenant} }

// HasAgent reports whether such a bank belongs to one agent.
func (b Bank) HasAgent() bool { return b == BankOwn || b == BankAgent }

// HasUser reports whether such a bank belongs to one user.
func (b Bank) HasUser() bool { return b == BankOwn || b == BankUser }

// BankOwner names one bank. The side on which it is shared is empty.
type BankOwner struct {
	AgentID string
	UserID  string
}

// Bank returns the sort of bank.
func (o BankOwner) Bank() Bank {
	switch {
	case o.AgentID != "" && o.UserID != "":
		return BankOwn
	case o.AgentID != "":
		return BankAgent
	case o.UserID != "":
		return BankUser
	default:
		return BankTenant
	}
}

// narrow drops the ids that such a bank does not have.
func (b Bank) narrow(named access.Filter) (owner BankOwner) {
	if b.HasAgent() {
		owner.AgentID = named.AgentID
	}
	if b.HasUser() {
		owner.UserID = named.UserID
	}
	return owner
}

// WritableBank resolves the bank that a write names.
func WritableBank(caller access.Caller, bank Bank, agentID, userID string) (BankOwner, error) {
	bank = cmp.Or(bank, BankOwn)
	named, err := caller.Filter(agentID, userID)
	if err = cmp.Or(err, checkOneOf("bank", bank, Banks()...)); err != nil {
		return BankOwner{}, err
	}
	named.UserID = cmp.Or(named.UserID, access.DefaultUser)
	owner := bank.narrow(named)
	switch {
	case !owner.Inside(caller):
		return BankOwner{}, ErrSharedBank
	case bank.HasAgent() && owner.AgentID == "":
		return BankOwner{}, apperr.Field("agentId", "is required")
	}
	return owner, nil
}

// Inside reports whether the bank lies within the caller's binding, so that nobody outside it reads what the caller writes.
func (o BankOwner) Inside(caller access.Caller) bool { return caller.Reaches(access.Owner(o)) }

// SeenBy reports whether some search of the caller's sees the bank.
func (o BankOwner) SeenBy(caller access.Caller) bool {
	return caller.Reaches(access.Owner{AgentID: cmp.Or(o.AgentID, caller.AgentID), UserID: cmp.Or(o.UserID, caller.UserID)})
}

// BankStats counts the active facts in the banks of one sort.
type BankStats struct {
	Bank  Bank
	Facts int64
	// LatestAt is the date of the newest of them, or zero.
	LatestAt time.Time
}
