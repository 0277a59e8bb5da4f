package site

import (
	"slices"

	"github.com/threadkeep/threadkeep/pkg/client"
)

// A Bank is a [client.Bank] as the pages describe it.
type Bank struct {
	ID           client.Bank
	Name, Shared string
}

// Banks holds the four that an agent and a user see.
var Banks = []Bank{
	{client.BankOwn, "Own", "This agent and this user"},
	{client.BankUser, "User", "This user, with every agent"},
	{client.BankAgent, "Agent", "This agent, with all its users"},
	{client.BankTenant, "Tenant", "Every agent and every user"},
}

// BankNamed describes a bank.
func BankNamed(id client.Bank) Bank {
	if i := slices.IndexFunc(Banks, func(b Bank) bool { return b.ID == id }); i >= 0 {
		return Banks[i]
	}
	return Bank{ID: id, Name: string(id)}
}

// MayWrite only spares the visitor a button that the API would refuse.
func (r *Request) MayWrite(bank client.Bank) bool {
	ofAgent, ofUser := bank == client.BankOwn || bank == client.BankAgent, bank == client.BankOwn || bank == client.BankUser
	return (r.Identity.AgentID == "" || ofAgent) && (r.Identity.UserID == "" || ofUser)
}
