package honcho

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/internal/jsonhttp"
	"github.com/threadkeep/threadkeep/internal/shorten"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

const (
	// maxRounds bounds the calls of one search. Honcho has no paging, so when the
	// parts of a few long messages fill a reply, the next call leaves those out.
	maxRounds = 5
	// queryLength keeps a query inside the window of Honcho's embedder, which refuses a longer one.
	// Both ends are kept, since a pasted trace has its question at one of them.
	queryLength = 1000
	// searchTimeout is below the deadline of a call between roles, so that its caller hears the cause.
	searchTimeout = 10 * time.Second
)

// Search returns Honcho's order. Honcho gives no scores, so a hit's is the inverse of its rank.
func (g *Gateway) Search(ctx context.Context, scope domain.OwnerFilter, generation domain.Generation, query domain.Query) (domain.Matches, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	tagged, possible, err := g.tagged(ctx, scope, generation, query.Tags)
	if err != nil || !possible {
		return domain.Matches{}, err
	}
	wanted := slices.Concat(inScope(scope), admitted(query.Filter), tagged, none("source", query.Hidden.Sources), none("item", query.Hidden.Items))
	if query.Text == "" {
		hits, err := g.browse(ctx, scope, generation, query, wanted)
		return domain.Matches{Hits: hits}, err
	}
	var (
		hits            []domain.Hit
		seen, leftovers []string
		degraded        []domain.Degradation
	)
	for range maxRounds {
		conditions := slices.Concat(wanted, none("item", seen))
		if len(leftovers) > 0 {
			conditions = append(conditions, filter{"NOT": []filter{{"session_id": oneOf(leftovers...)}}})
		}
		parts, err := g.api.search(ctx, workspaceOf(scope.Tenant, generation), asWords(shorten.Ends(query.Text, queryLength, " ")), conditions, pageSize)
		if jsonhttp.Status(err) == http.StatusInternalServerError {
			g.log.WarnContext(ctx, "searching recent chats by keywords alone", "error", err)
			degraded = []domain.Degradation{domain.DegradedVector}
			parts, err = g.scan(ctx, scope, generation, query.Text, conditions)
		}
		if err != nil {
			return domain.Matches{}, err
		}
		live, err := g.liveSessions(ctx, scope, generation, parts)
		if err != nil {
			return domain.Matches{}, err
		}
		for _, part := range parts {
			hit := toHit(part)
			if !live[part.Session] {
				leftovers = append(leftovers, part.Session)
			} else if !slices.Contains(seen, hit.ID) {
				seen = append(seen, hit.ID)
				// Checked again, so that no deleted text rests on how Honcho reads a filter.
				if query.Filter.Admits(hit.Item) && !query.Hidden.Hides(part.Metadata.Source, hit.Item) {
					hit.Score = 1 / float64(len(hits)+1)
					hits = append(hits, hit)
				}
			}
		}
		if len(parts) < pageSize || len(hits) >= query.Limit || degraded != nil {
			break
		}
	}
	return domain.Matches{Hits: hits[:min(len(hits), query.Limit)], Degraded: degraded}, nil
}

// liveSessions returns the parts' sessions that count and that the scope covers.
// Honcho goes on finding a deleted session's messages until it has purged them.
func (g *Gateway) liveSessions(ctx context.Context, scope domain.OwnerFilter, generation domain.Generation, parts []message) (map[string]bool, error) {
	const sql = `
		SELECT DISTINCT i.session
		FROM honcho_item i
		JOIN honcho_source s ON s.generation = i.generation AND s.tenant = i.tenant AND s.id = i.source_id
		WHERE i.generation = $1 AND i.session = ANY ($6) AND ` + coveredSQL
	sessions := make([]string, len(parts))
	for i, part := range parts {
		sessions[i] = part.Session
	}
	live := map[string]bool{}
	var session string
	err := g.each(ctx, scope.Tenant, sql, append(coveredArgs(scope, generation), sessions), []any{&session}, func() { live[session] = true })
	return live, err
}

func inScope(scope domain.OwnerFilter) []filter {
	agent, user := oneOf(keyOf(scope.AgentID), nobody), oneOf(append(userKeys(scope), nobody)...)
	switch {
	case scope.AgentID != "" && scope.UserID != "":
		return []filter{labelled("agent", agent), labelled("user", user)}
	case scope.AgentID != "":
		return []filter{labelled("byAgent", agent)}
	case scope.UserID != "":
		return []filter{labelled("byUser", user)}
	default:
		return nil
	}
}

func admitted(f domain.Filter) (conditions []filter) {
	add := func(wanted bool, condition filter) {
		if wanted {
			conditions = append(conditions, condition)
		}
	}
	add(len(f.Kinds) > 0, labelled("kind", oneOf(f.Kinds...)))
	add(len(f.Kinds) == 0, labelled("kind", filter{"ne": domain.KindEvent}))
	add(f.ChatID != "", labelled("source", oneOf(f.ChatID)))
	add(f.Role != "", filter{"peer_id": f.Role})
	add(!f.After.IsZero(), filter{"created_at": filter{"gte": f.After.UTC()}})
	add(!f.Before.IsZero(), filter{"created_at": filter{"lt": f.Before.UTC()}})
	add(f.Exclude.ChatID != "", filter{"OR": []filter{
		labelled("source", filter{"ne": f.Exclude.ChatID}), labelled("seq", filter{"lt": f.Exclude.FromSeq}),
	}})
	return conditions
}

func labelled(field string, condition any) filter {
	return filter{"metadata": filter{field: condition}}
}

func oneOf[T ~string](values ...T) filter { return filter{"in": values} }

func none(field string, values []string) []filter {
	if len(values) == 0 {
		return nil
	}
	return []filter{{"NOT": []filter{labelled(field, oneOf(values...))}}}
}
