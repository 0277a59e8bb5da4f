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
func (p BankOwner) Bank() Bank {
	switch {
	case p.AgentID != "" && p.UserID != "":
		return BankOwn
	case p.AgentID != "":
		return BankAgent
	case p.UserID != "":
		return BankUser
	default:
		return BankTenant
	}
}

// narrow drops the ids that such a bank does not have.
func (b Bank) narrow(named access.Filter) (place BankOwner) {
	if b.HasAgent() {
		place.AgentID = named.AgentID
	}
	if b.HasUser() {
		place.UserID = named.UserID
	}
	return place
}

// writablePlace resolves the bank that a write names.
func writablePlace(caller access.Caller, bank Bank, agentID, userID string) (BankOwner, error) {
	bank = cmp.Or(bank, BankOwn)
	named, err := caller.Filter(agentID, userID)
	if err = cmp.Or(err, checkOneOf("bank", bank, Banks()...)); err != nil {
		return BankOwner{}, err
	}
	named.UserID = cmp.Or(named.UserID, access.DefaultUser)
	place := bank.narrow(named)
	switch {
	case !place.inside(caller):
		return BankOwner{}, ErrSharedBank
	case bank.HasAgent() && place.AgentID == "":
		return BankOwner{}, apperr.Field("agentId", "is required")
	}
	return place, nil
}

// inside reports whether the bank lies within the caller's binding, so that nobody outside it reads what the caller writes.
func (p BankOwner) inside(caller access.Caller) bool { return caller.Reaches(access.Owner(p)) }

// seenBy reports whether some search of the caller's sees the bank.
func (p BankOwner) seenBy(caller access.Caller) bool {
	return caller.Reaches(access.Owner{AgentID: cmp.Or(p.AgentID, caller.AgentID), UserID: cmp.Or(p.UserID, caller.UserID)})
}

// BankStats counts the active facts in the banks of one sort.
type BankStats struct {
	Bank  Bank
	Facts int64
	// LatestAt is the date of the newest of them, or zero.
	LatestAt time.Time
}
