package honcho

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/lexicon"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

// scannedSessions bounds the calls of a search that Honcho could not answer.
const scannedSessions = 32

// punctuation is what makes Honcho look for the whole query as one substring, instead of for its words.
var punctuation = regexp.MustCompile("[~`!@#$%^&*()_+=\\[\\]{};':\"\\\\|,.<>/?-]+")

// asWords takes the punctuation out of a query. A single word, such as an address or an error code,
// keeps what is inside it, since a substring is then the right thing to look for.
func asWords(query string) string {
	words := strings.Fields(punctuation.ReplaceAllString(query, " "))
	if query = strings.TrimSpace(query); len(words) > 0 && len(strings.Fields(query)) == 1 {
		last := words[len(words)-1]
		return query[strings.Index(query, words[0]) : strings.LastIndex(query, last)+len(last)]
	}
	return cmp.Or(strings.Join(words, " "), query)
}

// scan lists the sessions of the sources that changed last, and orders their parts by the number of
// the query's terms that each holds. Honcho's own search fails outright without its embedder.
func (g *Gateway) scan(ctx context.Context, scope domain.OwnerFilter, generation domain.Generation, query string, conditions []filter) ([]message, error) {
	const sql = `
		SELECT i.session
		FROM honcho_item i
		JOIN honcho_source s ON s.generation = i.generation AND s.tenant = i.tenant AND s.id = i.source_id
		WHERE i.generation = $1 AND ` + coveredSQL + `
		GROUP BY i.session
		ORDER BY max(s.indexed_at) DESC, max(i.id) DESC
		LIMIT $6`
	var (
		session  string
		sessions []string
	)
	err := g.each(ctx, scope.Tenant, sql, append(coveredArgs(scope, generation), scannedSessions), []any{&session},
		func() { sessions = append(sessions, session) })
	if err != nil {
		return nil, err
	}
	var found []message
	wanted, shared := lexicon.Terms(query), map[string]int{}
	for _, session := range sessions {
		parts, err := list[message](ctx, g.api, sessionPath(workspaceOf(scope.Tenant, generation), session)+"/messages", filter{"AND": conditions})
		if absentIsFine(err) != nil {
			return nil, err
		}
		for _, part := range parts {
			held := lexicon.Terms(part.Content)
			shared[part.Content] = len(slices.DeleteFunc(slices.Clone(wanted), func(term string) bool { return !slices.Contains(held, term) }))
			if shared[part.Content] > 0 {
				found = append(found, part)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b message) int { return cmp.Compare(shared[b.Content], shared[a.Content]) })
	return found, nil
}
