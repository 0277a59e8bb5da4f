// Package transfer exports and imports a tenant's data as a stream of records.
package transfer

import (
	"github.com/threadkeep/threadkeep/services/chat/chatlog"
	"github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/chat/pins"
)

// Transfer exports and imports a tenant's data as a stream.
type Transfer struct {
	store     domain.ITransferGateway
	logs      *chatlog.Store
	pins      *pins.Service
	facts     domain.FactRecords
	agents    domain.IAgentGateway
	files     domain.IFileRecords
	documents domain.DocumentRecords
}

// NewTransfer returns a Transfer. With nil for any of the last four, it leaves those out.
func NewTransfer(
	store domain.ITransferGateway, logs *chatlog.Store, pins *pins.Service,
	facts domain.FactRecords, agents domain.IAgentGateway, files domain.IFileRecords, documents domain.DocumentRecords,
) *Transfer {
	return &Transfer{store: store, logs: logs, pins: pins, facts: facts, agents: agents, files: files, documents: documents}
}
