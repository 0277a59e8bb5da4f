package document

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/rpc"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/document/documents"
	"github.com/threadkeep/threadkeep/services/document/domain"
)

var (
	documentCalls rpc.Calls[*documents.Service]

	textsCall    = rpc.Query(&documentCalls, "document/texts", (*documents.Service).Texts)
	passagesCall = rpc.Query(&documentCalls, "document/passages", (*documents.Service).Passages)
	countCall    = rpc.Query(&documentCalls, "document/count", (*documents.Service).Count)
)

// Remote is the part of the slice's service that other roles call.
type Remote struct{ client *rpc.Client }

// NewRemote takes a client of the chat role.
func NewRemote(client *rpc.Client) *Remote { return &Remote{client: client} }

// Texts is [documents.Service.Texts].
func (r *Remote) Texts(ctx context.Context, caller access.Caller, in domain.TextQuery) ([]domain.Document, error) {
	return textsCall(ctx, r.client, caller, in)
}

// Passages is [documents.Service.Passages].
func (r *Remote) Passages(ctx context.Context, caller access.Caller, refs []domain.SectionRef) ([]domain.Passage, error) {
	return passagesCall(ctx, r.client, caller, refs)
}

// Count is [documents.Service.Count].
func (r *Remote) Count(ctx context.Context, caller access.Caller, in access.Filter) (int64, error) {
	return countCall(ctx, r.client, caller, in)
}
