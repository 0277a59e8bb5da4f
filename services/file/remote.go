package file

import (
	"context"

	"github.com/threadkeep/threadkeep/internal/rpc"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/file/domain"
	"github.com/threadkeep/threadkeep/services/file/files"
)

var (
	fileCalls rpc.Calls[*files.Service]

	contentsCall = rpc.Query(&fileCalls, "file/contents", (*files.Service).Contents)
)

// Remote is the part of the slice's service that other roles call.
type Remote struct{ client *rpc.Client }

// NewRemote takes a client of the chat role.
func NewRemote(client *rpc.Client) *Remote { return &Remote{client: client} }

// Contents is [files.Service.Contents].
func (r *Remote) Contents(ctx context.Context, caller access.Caller, in domain.ContentQuery) ([]domain.Content, error) {
	return contentsCall(ctx, r.client, caller, in)
}
