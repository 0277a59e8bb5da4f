package postgres

import (
	"context"
	"time"

	"github.com/threadkeep/threadkeep/internal/postgres"

	"github.com/jackc/pgx/v5"

	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

// Kind implements chat.SourceReader. A bank's cursor is a revision alone.
func (*FactGateway) Kind() chat.SourceKind { return chat.SourceBank }

type bankRow struct {
	AgentID, UserID         string
	Revision, ResetRevision int64
}

// changeRow is a fact at its last change. Only an active one has more than its id.
type changeRow struct {
	Revision   int64
	ID         string
	Active     bool
	Text       string
	CreatedAt  time.Time
	Importance float64
	Entities   []string
}

// Changes implements chat.SourceReader.
func (g *FactGateway) Changes(ctx context.Context, query chat.ChangesQuery) ([]chat.Changes, error) {
	const (
		bankSQL    = `SELECT agent_id, user_id, revision, reset_revision FROM bank WHERE tenant = $1 AND id = $2`
		changesSQL = `
			(SELECT revision, 'fact-' || id, recalled, CASE WHEN recalled THEN text ELSE '' END, created_at, importance,
			        entities || translate(key, '_-', '  ') || ARRAY(SELECT unnest(ARRAY[r ->> 'subject', r ->> 'object']) FROM jsonb_array_elements(relations) r)
			 FROM fact, LATERAL (SELECT status = 'active' AND NOT suspended AS recalled) state
			 WHERE tenant = $1 AND bank_id = $2 AND revision > 0 AND revision > $3 ORDER BY revision LIMIT $4)
			UNION ALL
			(SELECT revision, 'fact-' || fact_id, false, '', now(), 0, NULL
			 FROM deleted_fact
			 WHERE tenant = $1 AND bank_id = $2 AND revision > greatest($3, (SELECT reset_revision FROM bank WHERE tenant = $1 AND id = $2))
			 ORDER BY revision LIMIT $4)
			ORDER BY revision LIMIT $4`
	)
	banks, rows := make([][]bankRow, len(query.Sources)), make([][]changeRow, len(query.Sources))
	err := g.snapshot(ctx, query.Tenant, func(batch *pgx.Batch) {
		for i, source := range query.Sources {
			id := key(bankEntity, source.SourceID)
			batch.Queue(bankSQL, query.Tenant, id).Query(postgres.Into(&banks[i], pgx.RowToStructByPos[bankRow]))
			// One more than a page, to tell whether another follows.
			batch.Queue(changesSQL, query.Tenant, id, source.Cursor.Revision, query.MaxItems+1).Query(postgres.Into(&rows[i], pgx.RowToStructByPos[changeRow]))
		}
	})
	if err != nil {
		return nil, err
	}
	pages := make([]chat.Changes, len(query.Sources))
	for i, source := range query.Sources {
		pages[i] = chat.GoneChanges(chat.SourceBank, source.SourceID)
		if len(banks[i]) > 0 {
			pages[i] = toPage(query, source, banks[i][0], rows[i])
		}
	}
	return pages, nil
}

func toPage(query chat.ChangesQuery, from chat.SourceCursor, bank bankRow, rows []changeRow) chat.Changes {
	page := chat.Changes{
		Source: chat.Source{ID: from.SourceID, Kind: chat.SourceBank, AgentID: bank.AgentID, UserID: bank.UserID},
		Next:   chat.Cursor{Revision: bank.Revision},
		Reset:  from.Cursor.Revision > 0 && from.Cursor.Revision < bank.ResetRevision,
	}
	if from.Cursor.Revision > bank.Revision {
		page.Ahead, page.Next = true, from.Cursor
		return page
	}
	size := 0
	for i, row := range rows {
		if i > 0 && (i == query.MaxItems || size >= query.MaxBytes) {
			page.More, page.Next.Revision = true, rows[i-1].Revision
			break
		}
		size += len(row.Text)
		if row.Active {
			page.Added = append(page.Added, chat.Item{
				ID: row.ID, Text: row.Text, CreatedAt: row.CreatedAt.UTC(), Importance: row.Importance, Entities: row.Entities,
			})
		} else {
			page.Removed = append(page.Removed, row.ID)
		}
	}
	return page
}
