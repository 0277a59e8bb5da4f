package lexicon

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const (
	maxPeriods = 4
	// queryDateBytes and textDateBytes are how many bytes at each end of a text are read for dates.
	// Those in the middle of a pasted log are not what is being talked about.
	queryDateBytes = 300
	textDateBytes  = 1000
)

// Period is a span of time from From up to, but not including, To.
type Period struct {
	From, To time.Time
	// CountsDays is true of a period such as "tomorrow", which is another in a time zone that is a day apart.
	CountsDays bool
}

// moment is when something was said, and which way it looks where a date leaves that open.
type moment struct {
	time.Time

	looks direction
}

type direction int

const (
	back direction = iota
	around
	ahead
)

// Periods returns the times that a query names, such as "on 7 May", "in 2023", "next week" or "昨天".
// They are in now's time zone, and a week starts on Monday. A date without a year is the
// latest one that has begun, unless the query is about what is to come.
func Periods(query string, now time.Time) []Period {
	text := foldedEnds(query, queryDateBytes)
	if presentCue.MatchString(text) && !pastCue.MatchString(text) {
		return readPeriods(text, moment{now, ahead})
	}
	return readPeriods(text, moment{now, back})
}

// Mentions returns the times that a message speaks of. People tell of plans as
// often as of the past, so a date without a year is the nearest one.
func Mentions(message string, said time.Time) []Period {
	text := nearDateWords(foldedEnds(message, textDateBytes))
	if text == "" {
		return nil
	}
	if pastVerb.MatchString(text) && !futureCue.MatchString(text) {
		return readPeriods(text, moment{said, around})
	}
	return readPeriods(text, moment{said, ahead})
}

// nearDateWords returns the parts of a text that could hold a date. Every message is read
// when it is indexed, and the patterns would take longer over all of it than the embedder does.
func nearDateWords(text string) string {
	const before, after = 7, 3
	var near []string
	words, next := strings.Fields(text), 0
	for i, word := range words {
		if !isDateWord(strings.TrimFunc(word, unicode.IsPunct)) {
			continue
		}
		if i-before > next {
			near, next = append(near, ";"), i-before
		}
		end := min(i+after+1, len(words))
		near, next = append(near, words[next:end]...), end
	}
	if near == nil {
		return ""
	}
	return " " + strings.Join(near, " ") + " "
}

func isDateWord(word string) bool {
	return dateWords[word] || strings.ContainsFunc(word, unspaced) || len(word) >= 4 && (strings.Contains(word, "20") || strings.Contains(word, "19"))
}

// dateWords has a word of every date that is not written in digits alone.
var dateWords = func() map[string]bool {
	words := setOf("ago days weeks months years dias jours tagen semanas semaines wochen")
	phrases := slices.Concat(months, wordsOf(weekdays), wordsOf(seasons))
	for _, ofUnit := range shifted {
		phrases = append(phrases, wordsOf(ofUnit)...)
	}
	for _, phrase := range phrases {
		for word := range strings.FieldsSeq(phrase) {
			// Of "this week" the rarer word is enough.
			words[word] = !stopWords[word] && word != "last" && word != "next"
		}
	}
	return words
}()

// AboutThePast reports whether a query is in the past tense, as far as that can be told.
func AboutThePast(query string) bool { return pastCue.MatchString(foldedEnds(query, queryDateBytes)) }

// Tense is read in English only.
var (
	pastCue    = regexp.MustCompile(`\b(?:did|was|were|had|ago|happened|used to|ever)\b`)
	pastVerb   = regexp.MustCompile(`\b(?:did|was|were|had|went|saw|met|took|came|made|[a-z]{2,}[a-df-z]ed)\b`)
	futureCue  = regexp.MustCompile(`\b(?:will|going to|gonna)\b|['’]ll\b`)
	presentCue = regexp.MustCompile(`\b(?:will|am|is|are|do|does|got|anything|due|plans?|planned|upcoming)\b|\bwh[a-z]+['’]s\b`)
)

func foldedEnds(text string, bytes int) string {
	if len(text) > 2*bytes {
		text = strings.ToValidUTF8(text[:bytes]+" "+text[len(text)-bytes:], "")
	}
	return " " + fold(norm.NFKC.String(text)) + " "
}

func readPeriods(text string, now moment) []Period {
	var found []mention
	for _, rule := range dateRules {
		if !rule.mayMatch(text) {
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
	return joinRanges(text, found[:min(len(found), maxPeriods)], now.Time)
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
	read    func(match groups, now moment) []Period
}

func (r dateRule) mayMatch(text string) bool {
	return slices.ContainsFunc(r.cues, func(cue string) bool { return strings.Contains(text, cue) })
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
		return Period{From: date(y, m, monday), To: date(y, m, monday+7)}
	case weekend:
		return Period{From: date(y, m, monday+5), To: date(y, m, monday+7)}
	case month:
		return Period{From: date(y, m+time.Month(shift), 1), To: date(y, m+time.Month(shift)+1, 1)}
	case year:
		return Period{From: date(y+shift, 1, 1), To: date(y+shift+1, 1, 1)}
	default:
		return Period{From: date(y, m, d+shift), To: date(y, m, d+shift+1)}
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

// calendar returns a day, or a month if d is zero. For a year of zero it takes the one that suits the moment.
func calendar(y, m, d int, now moment) []Period {
	if m < 1 || m > 12 {
		return nil
	}
	const leapCycle = 8 // 29 February can be this many years back
	first, last, latest := y, y, now.AddDate(0, []int{back: 0, around: 6, ahead: 9}[now.looks], 0)
	if y == 0 {
		first, last = latest.Year(), now.Year()-leapCycle
	}
	for candidate := first; candidate >= last; candidate-- {
		start := time.Date(candidate, time.Month(m), max(d, 1), 0, 0, 0, 0, now.Location())
		switch {
		case int(start.Month()) != m, y == 0 && start.After(latest):
		case d == 0:
			return []Period{month.around(start, 0)}
		default:
			return []Period{day.around(start, 0)}
		}
	}
	return nil
}

// NamesRelativeTime reports whether a term is part of a phrase such as "next week". In
// another message it means another time, so it is no keyword of a query that it dates.
func NamesRelativeTime(term string) bool { return relativeTerms[term] }

var relativeTerms = setOf(strings.Join(Terms("yesterday today tonight tomorrow last next ago day week weekend month year"), " "))
