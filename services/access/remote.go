package access

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/rpc"
	"github.com/threadkeep/threadkeep/services/access/domain"
)

var (
	keyCalls rpc.Calls[*domain.Service]

	identifyCall = rpc.SystemQuery(&keyCalls, "access/identify", (*domain.Service).Identify)
)

// Remote looks keys up in the chat role.
type Remote struct {
	client *rpc.Client
}

// NewRemote takes a client of the chat role.
func NewRemote(client *rpc.Client) *Remote { return &Remote{client: client} }

// Identify implements domain.IIdentityGateway.
func (r *Remote) Identify(ctx context.Context, hash domain.KeyHash) (domain.Identity, error) {
	return identifyCall(ctx, r.client, hash)
}
