package honcho

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// browse reads sessions, that with the latest item first, until no other can hold a newer hit.
func (g *Gateway) browse(ctx context.Context, scope domain.OwnerFilter, generation domain.Generation, query domain.Query, conditions []filter) ([]domain.Hit, error) {
	const sql = `
		SELECT i.session, least(max(i.created_at), '9999-12-31') AS latest
		FROM honcho_item i
		JOIN honcho_source s ON s.generation = i.generation AND s.tenant = i.tenant AND s.id = i.source_id
		WHERE i.generation = $1 AND $6::text IN ('', s.id) AND ` + coveredSQL + `
		GROUP BY i.session
		ORDER BY latest DESC`
	type session struct {
		name   string
		latest time.Time
	}
	var (
		row      session
		sessions []session
		hits     []domain.Hit
	)
	err := g.each(ctx, scope.Tenant, sql, append(coveredArgs(scope, generation), query.Filter.ChatID), []any{&row.name, &row.latest},
		func() { sessions = append(sessions, row) })
	if err != nil {
		return nil, err
	}
	conditions = append(conditions, labelled("part", "0"))
	for _, one := range sessions {
		if one.latest.Before(query.Filter.After) || len(hits) == query.Limit && one.latest.Before(hits[len(hits)-1].CreatedAt) {
			break
		}
		parts, err := list[message](ctx, g.api, sessionPath(workspaceOf(scope.Tenant, generation), one.name)+"/messages", filter{"AND": conditions})
		if absentIsFine(err) != nil {
			return nil, err
		}
		for _, part := range parts {
			if hit := toHit(part); query.Filter.Admits(hit.Item) && !query.Hidden.Hides(part.Metadata.Source, hit.Item) {
				hits = append(hits, hit)
			}
		}
		slices.SortFunc(hits, func(a, b domain.Hit) int {
			return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(b.ChatID, a.ChatID), cmp.Compare(b.Seq, a.Seq), cmp.Compare(b.ID, a.ID))
		})
		hits = hits[:min(len(hits), query.Limit)]
	}
	for i := range hits {
		hits[i].Score = 1 / float64(i+1)
	}
	return hits, nil
}

// tagged turns a metadata filter into conditions on ids, and reports whether anything can meet them.
func (g *Gateway) tagged(ctx context.Context, scope domain.OwnerFilter, generation domain.Generation, tags domain.TagFilter) (conditions []filter, possible bool, err error) {
	const sql = `
		SELECT i.id
		FROM honcho_item i
		JOIN honcho_source s ON s.generation = i.generation AND s.tenant = i.tenant AND s.id = i.source_id
		WHERE i.generation = $1 AND string_to_array(i.tags, ' ') && $6 AND ` + coveredSQL
	for _, condition := range tags.Conditions {
		var (
			id    string
			items []string
		)
		err := g.each(ctx, scope.Tenant, sql, append(coveredArgs(scope, generation), keysOf(condition.Tags)), []any{&id}, func() {
			if _, outdated := tags.Retagged[id]; !outdated {
				items = append(items, id)
			}
		})
		for id, current := range tags.Retagged {
			if condition.MetBy(current) {
				items = append(items, id)
			}
		}
		var either []filter
		for field, ids := range map[string][]string{"item": items, "source": condition.Sources} {
			if len(ids) > 0 {
				either = append(either, labelled(field, oneOf(ids...)))
			}
		}
		if err != nil || len(either) == 0 {
			return nil, false, err
		}
		conditions = append(conditions, filter{"OR": either})
	}
	return conditions, true, nil
}
