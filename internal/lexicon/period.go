package lexicon

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
)

const (
	maxPeriods = 4
	// dateSearchBytes is how many bytes at each end of a query are read for dates.
	// Those in the middle of a pasted log are not what is being asked about.
	dateSearchBytes = 300
)

// Period is a span of time from From up to, but not including, To.
type Period struct{ From, To time.Time }

// Periods returns the times that a query names, such as "on 7 May", "in 2023",
// "last week" or "昨天". They are in now's time zone. A date without a year is
// the latest one that has begun, and a week starts on Monday.
func Periods(query string, now time.Time) []Period {
	if len(query) > 2*dateSearchBytes {
		query = strings.ToValidUTF8(query[:dateSearchBytes]+" "+query[len(query)-dateSearchBytes:], "")
	}
	text := " " + fold(norm.NFKC.String(query)) + " "
	var found []mention
	for _, rule := range dateRules {
		if !slices.ContainsFunc(rule.cues, func(cue string) bool { return strings.Contains(text, cue) }) {
			continue
		}
		for _, at := range rule.pattern.FindAllStringSubmatchIndex(text, maxPeriods) {
			match := groups{rule.pattern, text, at}
			periods := rule.read(match, now)
			if len(periods) == 0 {
				continue
			}
			// A leading "since" or "to" stays, for joinRanges to see.
			at[0] += len(match.get("lead"))
			for _, period := range periods {
				found = append(found, mention{period, at[0], at[1]})
			}
			// Blanked, so that "May 2023" is not found again inside "7 May 2023".
			text = text[:at[0]] + strings.Repeat(" ", at[1]-at[0]) + text[at[1]:]
		}
	}
	slices.SortStableFunc(found, func(a, b mention) int { return a.start - b.start })
	return joinRanges(text, found[:min(len(found), maxPeriods)], now)
}

// mention is a period and the bytes that name it.
type mention struct {
	Period
	start, end int
}

var rangeWords = setOf("to until till through - – ~ 到 至 から")

// joinRanges makes one period of "from X to Y", "between X and Y" and "since X".
func joinRanges(text string, found []mention, now time.Time) []Period {
	var periods []Period
	for i, m := range found {
		before := strings.TrimSpace(text[:m.start])
		if i > 0 && found[i-1].end <= m.start {
			last := &periods[len(periods)-1]
			link := strings.TrimSpace(text[found[i-1].end:m.start])
			if (rangeWords[link] || link == "and" && strings.Contains(before, "between")) && last.From.Before(m.To) {
				last.To = m.To
				continue
			}
		}
		if strings.HasSuffix(before, "since") && m.To.Before(now) {
			m.To = now
		}
		periods = append(periods, m.Period)
	}
	return periods
}

// dateRule is one way to write a time. read returns nothing for a match that is none.
type dateRule struct {
	// cues spare most queries the pattern, which is slow. Every match holds one of them.
	cues    []string
	pattern *regexp.Regexp
	read    func(match groups, now time.Time) []Period
}

// groups gives the named groups of one match.
type groups struct {
	pattern *regexp.Regexp
	text    string
	at      []int
}

func (g groups) get(name string) string {
	for i, candidate := range g.pattern.SubexpNames() {
		if candidate == name && g.at[2*i] >= 0 {
			return g.text[g.at[2*i]:g.at[2*i+1]]
		}
	}
	return ""
}

// number reads a group of digits, a number word or a month's name, or else gives zero.
func (g groups) number(name string) int {
	word := g.get(name)
	if n, err := strconv.Atoi(word); err == nil {
		return n
	}
	return max(numberWords[word], monthNames[word])
}

// unit is a length of calendar time.
type unit int

const (
	day unit = iota
	week
	weekend
	month
	year
)

// around returns the day, week, month or year that is shift of them away from now's.
func (u unit) around(now time.Time, shift int) Period {
	y, m, d := now.Date()
	date := func(y int, m time.Month, d int) time.Time { return time.Date(y, m, d, 0, 0, 0, 0, now.Location()) }
	monday := d - (int(now.Weekday())+6)%7 + 7*shift
	switch u {
	case week:
		return Period{date(y, m, monday), date(y, m, monday+7)}
	case weekend:
		return Period{date(y, m, monday+5), date(y, m, monday+7)}
	case month:
		return Period{date(y, m+time.Month(shift), 1), date(y, m+time.Month(shift)+1, 1)}
	case year:
		return Period{date(y+shift, 1, 1), date(y+shift+1, 1, 1)}
	default:
		return Period{date(y, m, d+shift), date(y, m, d+shift+1)}
	}
}

// back returns the start of the day that lies n of the unit before now.
func (u unit) back(now time.Time, n int) time.Time {
	today := day.around(now, 0).From
	switch u {
	case week, weekend:
		return today.AddDate(0, 0, -7*n)
	case month:
		return today.AddDate(0, -n, 0)
	case year:
		return today.AddDate(-n, 0, 0)
	default:
		return today.AddDate(0, 0, -n)
	}
}

// calendar returns a day, or a month if d is zero. A year of zero is the latest that fits.
func calendar(y, m, d int, now time.Time) []Period {
	if m < 1 || m > 12 {
		return nil
	}
	const leapCycle = 8 // 29 February can be this many years back
	first, last := y, y
	if y == 0 {
		first, last = now.Year(), now.Year()-leapCycle
	}
	for candidate := first; candidate >= last; candidate-- {
		start := time.Date(candidate, time.Month(m), max(d, 1), 0, 0, 0, 0, now.Location())
		switch {
		case int(start.Month()) != m, y == 0 && start.After(now):
		case d == 0:
			return []Period{month.around(start, 0)}
		default:
			return []Period{day.around(start, 0)}
		}
	}
	return nil
}
