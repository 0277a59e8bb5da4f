package console

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/markup"
)

const (
	hitsPerSearch = 20
	// searchWaitMs lets a search find what was said a moment ago.
	searchWaitMs = 500
)

var errBadDate = &client.Error{Status: http.StatusUnprocessableEntity, Detail: "Write a date as 2026-03-14."}

type searchPage struct {
	Query, Reach, Kind, Role, From, To string

	Hits     []markedHit
	Degraded []string
	Behind   bool
	Problem  string
}

type markedHit struct {
	client.Hit
	Pieces []markup.Piece
}

func showSearch(r *request) error {
	scope, err := r.scope()
	if err != nil {
		return err
	}
	page := searchPage{
		Query: strings.TrimSpace(r.field("q")), Reach: r.field("reach"), Kind: r.field("kind"),
		Role: r.field("role"), From: r.field("from"), To: r.field("to"),
	}
	if page.Query != "" {
		// The problem goes under the form, which keeps the query.
		if err := page.search(r, scope); err != nil {
			page.Problem = r.explain(err).Detail
		}
	}
	return r.show("search", layout{Title: "Search", Section: "search", Scope: scope, Main: page})
}

func (p *searchPage) search(r *request, scope scope) (err error) {
	zone := zoneAt(r.field("offset"))
	request := client.SearchRequest{
		AgentID: scope.Agent, UserID: scope.User, Query: p.Query, Scope: client.SearchScope(p.Reach), Role: client.Role(p.Role),
		Limit: hitsPerSearch, Now: time.Now().In(zone), WaitMs: searchWaitMs,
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
	found, err := r.api.Search(r.ctx(), request)
	if err != nil {
		return err
	}
	marker := markup.NewMarker(p.Query)
	for _, hit := range found.Hits {
		p.Hits = append(p.Hits, markedHit{hit, marker.Mark(preview(hit.Text))})
	}
	p.Degraded, p.Behind = found.Degraded, !found.Fresh
	return nil
}

// zoneAt returns the visitor's time zone from its minutes east of UTC, or else UTC.
func zoneAt(offset string) *time.Location {
	const widest = 14 * 60
	minutes, _ := strconv.Atoi(offset)
	return time.FixedZone("", min(max(minutes, -widest), widest)*60)
}

// midnight returns the start of the day that is daysLater than a date, or the zero time for no date.
func midnight(date string, daysLater int, zone *time.Location) (time.Time, error) {
	if date == "" {
		return time.Time{}, nil
	}
	day, err := time.ParseInLocation(time.DateOnly, date, zone)
	if err != nil {
		return time.Time{}, errBadDate
	}
	return day.AddDate(0, 0, daysLater), nil
}
