package adminpages

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/site"
)

// colours is how many the chart has. The smaller series share the last.
const colours = 6

type usagePage struct {
	By   string
	Days int
	// Series is largest first.
	Series []series
	Bars   []bar
	Total  client.UsageTotal
	// Peak is the tokens of the fullest day.
	Peak        int64
	First, Last string
}

// A series is one agent's or one model's tokens.
type series struct {
	client.UsageTotal

	Name   string
	Colour int
}

// A bar is one series on one day. Its place and size are percentages of the chart.
type bar struct {
	series

	X, Y, Width, Height float64
}

func tokensOf(total client.UsageTotal) int64 { return total.InputTokens + total.OutputTokens }

func add(to *client.UsageTotal, more client.UsageTotal) {
	to.Turns, to.InputTokens, to.OutputTokens = to.Turns+more.Turns, to.InputTokens+more.InputTokens, to.OutputTokens+more.OutputTokens
}

func showUsage(r *site.Request) error {
	page := usagePage{By: cmp.Or(r.Field("by"), "agent"), Days: int(min(cmp.Or(r.Seq("days"), 30), 366))}
	first := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 1-page.Days)
	page.First, page.Last = first.Format(time.DateOnly), time.Now().UTC().Format(time.DateOnly)
	rows, err := client.Collect(r.API.Usage(r.Ctx(), client.UsageQuery{From: page.First, To: page.Last, GroupBy: []string{"day", page.By}, Limit: site.LongestPage}))
	if err != nil {
		return err
	}
	nameOf := func(row client.UsageTotal) string { return cmp.Or(row.AgentID, row.Model, "none") }
	byName, byDay := map[string]*series{}, map[string]int64{}
	for _, row := range rows {
		byName[nameOf(row)] = cmp.Or(byName[nameOf(row)], &series{Name: nameOf(row)})
		add(&byName[nameOf(row)].UsageTotal, row)
		add(&page.Total, row)
		byDay[row.Day] += tokensOf(row)
		page.Peak = max(page.Peak, byDay[row.Day])
	}
	for i, one := range slices.SortedFunc(maps.Values(byName), func(a, b *series) int {
		return cmp.Or(cmp.Compare(tokensOf(b.UsageTotal), tokensOf(a.UsageTotal)), cmp.Compare(a.Name, b.Name))
	}) {
		one.Colour = min(i, colours-1)
		page.Series = append(page.Series, *one)
	}
	width := 100 / float64(page.Days)
	for _, row := range rows {
		day, _ := time.Parse(time.DateOnly, row.Day) // The API wrote it.
		page.Bars = append(page.Bars, bar{
			series: series{row, nameOf(row), byName[nameOf(row)].Colour},
			X:      (day.Sub(first).Hours()/24 + 0.1) * width, Width: 0.8 * width,
			Y: 100 - site.Percent(int(byDay[row.Day]), int(page.Peak)), Height: site.Percent(int(tokensOf(row)), int(page.Peak)),
		})
		byDay[row.Day] -= tokensOf(row)
	}
	return show(r, "usage", "Usage", "usage", page)
}
