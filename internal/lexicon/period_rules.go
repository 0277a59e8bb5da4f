package lexicon

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The words below are folded. Absolute dates and the common relative ones are
// read in English, Spanish, French, German, Portuguese, Italian, Russian,
// Chinese, Japanese and Korean; the rest in English and Chinese.
var (
	monthNames = numbered(1,
		"january|jan|enero|janvier|januar|janeiro|gennaio|января|январе",
		"february|feb|febrero|fevrier|februar|fevereiro|febbraio|февраля|феврале",
		"march|mar|marzo|mars|marz|marco|марта|марте",
		"april|apr|abril|avril|aprile|апреля|апреле",
		"may|mayo|mai|maio|maggio|мая|мае",
		"june|jun|junio|juin|juni|junho|giugno|июня|июне",
		"july|jul|julio|juillet|juli|julho|luglio|июля|июле",
		"august|aug|agosto|aout|августа|августе",
		"september|sept|sep|septiembre|septembre|setembro|settembre|сентября|сентябре",
		"october|oct|octubre|octobre|oktober|outubro|ottobre|октября|октябре",
		"november|nov|noviembre|novembre|novembro|ноября|ноябре",
		"december|dec|diciembre|decembre|dezember|dezembro|dicembre|декабря|декабре")
	numberWords = numbered(1, "a|an|one|一", "two|couple|两|二", "three|few|三|几", "four|四", "five|五", "six|六",
		"seven|七", "eight|八", "nine|九", "ten|十", "eleven|十一", "twelve|十二")
	weekdays = numbered(0, "sunday|日|天", "monday|一", "tuesday|二", "wednesday|三", "thursday|四", "friday|五", "saturday|六")
	seasons  = numbered(1, "spring", "summer", "autumn|fall", "winter")
	units    = numbered(day, "day|天|日|일|dia|jour|tag", "week|周|星期|週間|주|semana|semaine|woche", "weekend",
		"month|个月|個月|ヶ月|か月|개월|mes|mois|monat", "year|年|년|ano|an|jahr")

	// shifted names a unit of time by its distance from the present one.
	shifted = map[unit]map[string]int{
		day: numbered(-2,
			"day before yesterday|anteayer|avant-hier|vorgestern|anteontem|позавчера|前天|一昨日|おととい|그저께",
			"yesterday|last night|ayer|gestern|ontem|ieri|вчера|昨天|昨晚|昨日|어제",
			"today|tonight|this morning|this afternoon|hoy|aujourd'hui|heute|hoje|oggi|сегодня|今天|今早|今日|오늘",
			"tomorrow|manana|demain|amanha|domani|завтра|明天|明早|明晚|明日|내일",
			"day after tomorrow|pasado manana|apres-demain|ubermorgen|dopodomani|послезавтра|后天|後天|明後日|모레"),
		week: numbered(-1,
			"last week|semana pasada|semaine derniere|letzte woche|semana passada|settimana scorsa|прошлой неделе|上周|上週|上星期|上个星期|先週|지난주|지난 주",
			"this week|esta semana|cette semaine|diese woche|questa settimana|этой неделе|这周|本周|今週|이번 주",
			"next week|proxima semana|semana que viene|semaine prochaine|nachste woche|prossima settimana|следующей неделе|下周|下週|下星期|下个星期|来週|다음 주"),
		weekend: numbered(-1, "last weekend|past weekend|上周末|上个周末", "this weekend|这周末|这个周末", "next weekend|下周末|下个周末"),
		month: numbered(-1,
			"last month|mes pasado|mois dernier|letzten monat|mes passado|mese scorso|прошлом месяце|上个月|上個月|先月|지난달|지난 달",
			"this month|este mes|ce mois|diesen monat|questo mese|этом месяце|这个月|本月|今月|이번 달",
			"next month|proximo mes|mes que viene|mois prochain|nachsten monat|prossimo mese|следующем месяце|下个月|下個月|来月|다음 달"),
		year: numbered(-1,
			"last year|ano pasado|annee derniere|letztes jahr|ano passado|anno scorso|прошлом году|去年|昨年|작년",
			"this year|este ano|cette annee|dieses jahr|этом году|今年|올해",
			"next year|proximo ano|annee prochaine|nachstes jahr|prossimo anno|следующем году|明年|来年|내년"),
	}
)

var centuries, months = []string{"19", "20"}, wordsOf(monthNames)

// dateRules are tried in order, the most exact first.
var dateRules = []dateRule{
	rule(centuries, `\b{year}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?:\b|t)`, readDate),
	rule(centuries, `\b(?P<day>\d\d?)[/.](?P<month>\d\d?)[/.]{year}\b`, readEitherOrder),
	rule([]string{"月", "월"}, `(?:{year} ?[年년] ?|(?P<ago>去年))?(?P<month>\d\d?|十[一二]?|[一二三四五六七八九]) ?[月월](?: ?(?P<day>\d\d?) ?[日号號일]?)?`, readDate),
	rule(months, `\b{day}{until}\.? (?:of |de )?{month}(?:,? ?{year}\b|{end})|\b{month}\.? {day}{until}(?:,? ?{year})?\b`, readDays),
	rule(months, `\b{day}\.? (?:of |de )?{month}(?:,? ?(?:de )?{year}\b|{end})`, readDate),
	rule(months, `\b{month}\.? (?:the )?{day}(?:,? ?{year})?\b`, readDate),
	rule(months, `(?:\b{part}[ -]|{start}){month},? (?:of |de )?{year}\b`, readDate),
	rule(months, `{start}(?:{part}|in|during|(?P<which>last|next)|this|of|en|em|im|в)[ -]{month}(?: (?:of )?(?P<ago>last year))?{end}`, readDate),
	rule(months, `\b(?P<lead>since|from|between|and|to|until) {month}{end}`, readDate),
	rule(wordsOf(seasons), `\b(?:(?P<season>`+anyOf(seasons)+`),? (?:of )?{year}|(?:(?P<which>last|next)|this|the) (?P<season>spring|summer|autumn|winter)|last (?P<season>fall))\b`, readSeason),
	rule(centuries, `\b(?:(?:in|during|of|en|em|im)|(?P<lead>since|from|between|and|to)) {year}\b|{year}[年년]`, readYear),
	rule([]string{"ago", "back", "hace ", "il y a", "vor ", "ha ", "前", "전"}, `\b{count} (?:of )?{unit}s? (?:ago|back)\b|\b(?:hace|il y a|vor|ha) {count} {unit}(?:s|es|en|n)?\b|{count} ?{unit} ?[以之]?[前전]`, readAgo),
	rule([]string{" in ", "后", "後"}, `\bin {count} (?:of )?(?P<unit>day|week|month)s?\b|{count}{unit}[以之]?[后後]`, readLater),
	rule([]string{"last", "past", "最近", "过去"}, `\b(?:(?:last|past) {count} (?:of )?|past |(?:in|over|during) the last ){unit}s?\b|(?:最近|过去){count}{unit}`, readRecent),
	rule([]string{"day", "周", "星期"}, `\b(?:(?P<which>last|this past|next|this)|on|for|by) (?P<weekday>[a-z]{3,6}day)\b|(?P<week>[上下]个?)?(?:周|星期)(?P<weekday>[一二三四五六日天])`, readWeekday),
	shiftedRule(weekend), shiftedRule(day), shiftedRule(week), shiftedRule(month), shiftedRule(year),
}

func rule(cues []string, pattern string, read func(groups, moment) []Period) dateRule {
	return dateRule{cues, regexp.MustCompile(strings.NewReplacer(
		"{year}", `(?P<year>(?:19|20)\d\d)`,
		"{month}", `(?P<month>`+anyOf(monthNames)+`)`,
		"{day}", `(?P<day>\d\d?)(?:st|nd|rd|th|er)?`,
		"{until}", ` ?(?:-|–|to|until|al|au|bis) ?(?:the )?(?P<last>\d\d?)(?:st|nd|rd|th)?`,
		"{part}", `(?P<part>early|beginning of|start of|first week of|mid|middle of|late|end of|last week of)`,
		"{count}", `(?P<count>\d{1,3}|`+anyOf(numberWords)+`)`,
		"{unit}", `(?P<unit>`+anyOf(units)+`)`,
		// \b knows only ASCII.
		"{start}", `[^a-zа-я]`,
		"{end}", `[^a-zа-я]`,
	).Replace(pattern)), read}
}

func shiftedRule(u unit) dateRule {
	return rule(wordsOf(shifted[u]), `{start}(?P<phrase>`+anyOf(shifted[u])+`){end}`, func(match groups, now moment) []Period {
		period := u.around(now.Time, shifted[u][match.get("phrase")])
		period.CountsDays = u == day
		return []Period{period}
	})
}

func readDate(match groups, now moment) []Period {
	y := match.number("year")
	if match.get("ago") != "" {
		y = now.Year() - 1
	}
	periods := calendar(y, match.number("month"), match.number("day"), now.turnedBy(match))
	if len(periods) == 0 {
		return nil
	}
	switch whole := &periods[0]; match.get("part") {
	case "early", "beginning of", "start of", "first week of":
		whole.To = whole.From.AddDate(0, 0, 10)
	case "mid", "middle of":
		whole.From, whole.To = whole.From.AddDate(0, 0, 9), whole.From.AddDate(0, 0, 21)
	case "late", "end of", "last week of":
		whole.From = whole.From.AddDate(0, 0, 20)
	}
	return periods
}

// turnedBy returns the moment as "last" or "next" before a month or a season has it look.
func (m moment) turnedBy(match groups) moment {
	switch match.get("which") {
	case "last":
		m.looks = back
	case "next":
		m.Time, m.looks = m.AddDate(1, 0, 0), back
	}
	return m
}

// readDays reads "8 to 18 August".
func readDays(match groups, now moment) []Period {
	periods, more := readDate(match, now), match.number("last")-match.number("day")
	if len(periods) == 0 || more <= 0 || match.number("last") > 31 {
		return nil
	}
	periods[0].To = periods[0].To.AddDate(0, 0, more)
	return periods
}

// readEitherOrder gives both readings of 5/7/2023.
func readEitherOrder(match groups, now moment) []Period {
	y, m, d := match.number("year"), match.number("month"), match.number("day")
	return slices.Compact(append(calendar(y, m, d, now), calendar(y, d, m, now)...))
}

func readYear(match groups, now moment) []Period {
	return []Period{year.around(now.Time, match.number("year")-now.Year())}
}

// readSeason takes the seasons of the northern hemisphere.
func readSeason(match groups, now moment) []Period {
	start := calendar(match.number("year"), 3*seasons[match.get("season")], 0, now.turnedBy(match))[0].From
	return []Period{{From: start, To: start.AddDate(0, 3, 0)}}
}

func readAgo(match groups, now moment) []Period { return readDistance(match, now, 1) }

func readLater(match groups, now moment) []Period {
	if now.looks != ahead {
		return nil // "I finished it in two weeks."
	}
	return readDistance(match, now, -1)
}

// readDistance allows half a unit either way, since "two weeks ago" is rarely 14 days.
func readDistance(match groups, now moment, sign int) []Period {
	u := units[match.get("unit")]
	then := day.around(u.back(now.Time, sign*match.number("count")), 0)
	slack := map[unit]int{week: 3, weekend: 3, month: 15, year: 182}[u]
	if vague := match.get("count"); vague == "few" || vague == "couple" || vague == "几" {
		slack = 3*slack + 1
	}
	return []Period{{From: then.From.AddDate(0, 0, -slack), To: then.To.AddDate(0, 0, slack), CountsDays: true}}
}

func readRecent(match groups, now moment) []Period {
	u := units[match.get("unit")]
	if u == weekend {
		return nil // It has a rule of its own.
	}
	return []Period{{From: u.back(now.Time, max(match.number("count"), 1)), To: day.around(now.Time, 0).To}}
}

func readWeekday(match groups, now moment) []Period {
	weekday, ok := weekdays[match.get("weekday")]
	if !ok {
		return nil
	}
	inWeek := func(shift int) []Period {
		return []Period{day.around(week.around(now.Time, shift).From, (weekday+6)%7)}
	}
	coming := (weekday - int(now.Weekday()) + 7) % 7
	switch which, side := match.get("which"), match.get("week"); {
	case strings.HasPrefix(side, "上"):
		return inWeek(-1)
	case side != "", which == "next":
		return inWeek(1)
	case which == "this" && now.looks != ahead:
		return inWeek(0)
	case (which == "" || which == "this") && now.looks == ahead:
		return []Period{day.around(now.Time, coming)}
	default:
		return []Period{day.around(now.Time, coming-7)}
	}
}

// numbered gives the words of each line, which | separates, the next number.
func numbered[N ~int](first N, lines ...string) map[string]N {
	numbers := map[string]N{}
	for i, line := range lines {
		for word := range strings.SplitSeq(line, "|") {
			numbers[word] = first + N(i)
		}
	}
	return numbers
}

// wordsOf lists the longest words first, since a pattern takes the first that matches.
func wordsOf[N any](words map[string]N) []string {
	return slices.SortedFunc(maps.Keys(words), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
}

// anyOf is a pattern for the words.
func anyOf[N any](words map[string]N) string { return strings.Join(wordsOf(words), "|") }
