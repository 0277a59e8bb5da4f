package feed

import "github.com/threadkeep/threadkeep/services/chat/domain"

// Removals tells a store outside the chat database what was deleted. Its lease keeps that work to one replica.
type Removals struct {
	domain.IRemovalGateway
	domain.IJobLeaseGateway
}

// NewRemovals returns a Removals.
func NewRemovals(store domain.IRemovalGateway, leases domain.IJobLeaseGateway) *Removals {
	return &Removals{store, leases}
}
