package chatstore

import (
	"context"
)

// TraceProject implements domain.ITraceProjectGateway.
func (g *Gateway) TraceProject(ctx context.Context) (id string, err error) {
	err = g.db.QueryRow(ctx, `SELECT id FROM trace_project`).Scan(&id)
	return id, err
}

// SetTraceProject implements domain.ITraceProjectGateway.
func (g *Gateway) SetTraceProject(ctx context.Context, id string) error {
	_, err := g.db.Exec(ctx, `UPDATE trace_project SET id = $1 WHERE id <> $1`, id)
	return err
}
