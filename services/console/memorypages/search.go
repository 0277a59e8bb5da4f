package memorypages

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // An image may have no zones of its own.

	"github.com/threadkeep/threadkeep/internal/shorten"
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/markup"
	"github.com/threadkeep/threadkeep/services/console/site"
)

const (
	hitsPerSearch = 20
	// searchWaitMs lets a search find what was said a moment ago.
	searchWaitMs = 500
	// deepestHit is as far as the API pages a search.
	deepestHit = 200
	// leastRelevance is the memory block's floor. It leaves nonsense without hits.
	leastRelevance = 0.35
	// matchChars is how much of a passage a link carries, for the chat's page to find it in a long message.
	matchChars = 60
)

type searchPage struct {
	Query, Reach, Kind, Role, From, To string

	Hits     []markedHit
	Degraded []string
	Behind   bool
	Problem  string
	// More leads to the next page, and Weaker to the same search without a floor.
	More, Weaker string
	// Deepest is true if the API pages no further, though there may be more hits.
	Deepest bool
}

type markedHit struct {
	client.Hit
	Pieces []markup.Piece
	Link   string
}

func showSearch(r *site.Request) error {
	scope, err := r.Scope()
	if err != nil {
		return err
	}
	page := searchPage{
		Query: strings.TrimSpace(r.Field("q")), Reach: r.Field("reach"), Kind: r.Field("kind"),
		Role: r.Field("role"), From: r.Field("from"), To: r.Field("to"),
	}
	if page.Query != "" {
		// The problem goes under the form, which keeps the query.
		if err := page.search(r, scope); err != nil {
			page.Problem = r.Explain(err).Detail
		}
	}
	return r.Show("search", site.Layout{Title: "Search", Section: "search", Scope: scope, Main: page})
}

func (p *searchPage) search(r *site.Request, scope site.Scope) (err error) {
	zone, err := time.LoadLocation(r.Field("zone"))
	if err != nil && p.From+p.To != "" {
		return site.Invalid("The time zone of this browser is unknown here, so dates cannot be used.")
	} else if err != nil {
		zone = time.UTC
	}
	request := client.SearchRequest{
		AgentID: scope.Agent, UserID: scope.User, Query: p.Query, Scope: client.SearchScope(p.Reach), Role: client.Role(p.Role),
		Limit: hitsPerSearch, Offset: int(r.Seq("offset")), Now: time.Now().In(zone), WaitMs: searchWaitMs,
	}
	if r.Field("weaker") == "" {
		request.MinRelevance, p.Weaker = leastRelevance, r.With("weaker", "too")
	}
	if p.Kind != "" {
		request.Kinds = []client.HitKind{client.HitKind(p.Kind)}
	}
	if request.After, err = midnight(p.From, 0, zone); err != nil {
		return err
	}
	if request.Before, err = midnight(p.To, 1, zone); err != nil {
		return err
	}
	if p.To != "" && !request.After.Before(request.Before) {
		return site.Invalid("The first date must not be after the second.")
	}
	found, err := r.API.Search(r.Ctx(), request)
	if err != nil {
		return err
	}
	marker := markup.NewMarker(p.Query)
	for _, hit := range found.Hits {
		pieces := marker.Mark(hit.Text)
		p.Hits = append(p.Hits, markedHit{hit, pieces, linkTo(hit, pieces, scope)})
	}
	if next := request.Offset + hitsPerSearch; len(found.Hits) == hitsPerSearch && next < deepestHit {
		p.More = r.With("offset", strconv.Itoa(next))
	} else {
		p.Deepest = len(found.Hits) == hitsPerSearch
	}
	p.Degraded, p.Behind = found.Degraded, !found.Fresh
	return nil
}

// linkTo keeps the visitor's agent and user, which a shared fact or chat would not give back.
func linkTo(hit client.Hit, pieces []markup.Piece, scope site.Scope) string {
	if hit.Kind == client.HitDocument {
		return fmt.Sprint(scope.Link("documents/"+hit.DocumentID), "&from=", hit.Lines.From, "&to=", hit.Lines.To, "&page=", hit.Page, "#found")
	}
	if hit.ChatID == "" {
		return scope.Link("facts/" + hit.ID)
	}
	var match strings.Builder
	for _, piece := range pieces[max(slices.IndexFunc(pieces, func(p markup.Piece) bool { return p.Marked }), 0):] {
		match.WriteString(piece.Text)
	}
	// The fragment reaches no server's log.
	return fmt.Sprint(scope.Link("chats/"+hit.ChatID), "&at=", hit.Seq, "#", url.PathEscape(shorten.Start(match.String(), matchChars)))
}

// midnight returns the start of the day that is daysLater than a date, or the zero time for no date.
func midnight(date string, daysLater int, zone *time.Location) (time.Time, error) {
	if date == "" {
		return time.Time{}, nil
	}
	day, err := time.ParseInLocation(time.DateOnly, date, zone)
	if err != nil {
		return time.Time{}, site.Invalid("Write a date as 2026-03-14.")
	}
	return day.AddDate(0, 0, daysLater), nil
}
