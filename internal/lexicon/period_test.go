package lexicon_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/lexicon"
)

func TestPeriodsAreTheDaysThatAQueryNames(t *testing.T) {
	t.Parallel()
	wednesday := time.Date(2024, time.March, 13, 10, 0, 0, 0, time.UTC)
	for query, want := range map[string]string{
		"what broke on 2023-05-07?":         "2023-05-07",
		"on May 7th, 2023":                  "2023-05-07",
		"on the 7th of May":                 "2023-05-07",
		"7 May, 2022":                       "2022-05-07",
		"on Mar 2":                          "2024-03-02",
		"el 7 de mayo de 2023":              "2023-05-07",
		"am 7. März 2023":                   "2023-03-07",
		"7 мая":                             "2023-05-07",
		"在5月7号我说了什么":                        "2023-05-07",
		"2022년 5월 7일":                       "2022-05-07",
		"去年三月":                              "2023-03-01..2023-03-31",
		"25/12/2023":                        "2023-12-25",
		"5/7/2023":                          "2023-07-05 2023-05-07",
		"in February":                       "2024-02-01..2024-02-29",
		"in February last year":             "2023-02-01..2023-02-28",
		"August 2021":                       "2021-08-01..2021-08-31",
		"the last week of May 2023":         "2023-05-21..2023-05-31",
		"in 2022":                           "2022-01-01..2022-12-31",
		"last summer":                       "2023-06-01..2023-08-31",
		"between May 3 and May 9":           "2023-05-03..2023-05-09",
		"from June to August":               "2023-06-01..2023-08-31",
		"on May 3 and May 9":                "2023-05-03 2023-05-09",
		"since January":                     "2024-01-01..2024-03-13",
		"Yesterday":                         "2024-03-12",
		"the day before yesterday":          "2024-03-11",
		"我昨天说了什么":                           "2024-03-12",
		"last week":                         "2024-03-04..2024-03-10",
		"la semaine dernière":               "2024-03-04..2024-03-10",
		"last weekend":                      "2024-03-09..2024-03-10",
		"last month":                        "2024-02-01..2024-02-29",
		"last Friday":                       "2024-03-08",
		"last Wednesday":                    "2024-03-06",
		"上周一":                               "2024-03-04",
		"three days ago":                    "2024-03-10",
		"3天前":                               "2024-03-10",
		"vor 2 Tagen":                       "2024-03-11",
		"two weeks ago":                     "2024-02-25..2024-03-02",
		"in the past 10 days":               "2024-03-03..2024-03-13",
		"tomorrow":                          "2024-03-14",
		"next week":                         "2024-03-18..2024-03-24",
		"What is on for Friday?":            "2024-03-15",
		"Where will I be on 7 May?":         "2024-05-07",
		"next February":                     "2025-02-01..2025-02-28",
		"May I ask about April's marathon?": "",
		"port 2023 on v1.2.2020":            "",
		"30 February":                       "",
		"the last day of the trip":          "",
	} {
		var got []string
		for _, period := range lexicon.Periods(query, wednesday) {
			first, last := period.From.Format(time.DateOnly), period.To.Add(-time.Second).Format(time.DateOnly)
			if first != last {
				first += ".." + last
			}
			got = append(got, first)
		}
		assert.Equal(t, want, strings.Join(got, " "), query)
	}
}

func TestYesterdayIsInTheUsersTimeZone(t *testing.T) {
	t.Parallel()
	periods := lexicon.Periods("yesterday", time.Date(2024, time.March, 13, 1, 0, 0, 0, time.FixedZone("", 9*3600)))
	require.Len(t, periods, 1)
	require.Equal(t, time.Date(2024, time.March, 11, 15, 0, 0, 0, time.UTC), periods[0].From.UTC())
}

func TestADateInAMessageIsReadAgainstItsOwnTime(t *testing.T) {
	t.Parallel()
	wednesday := time.Date(2024, time.April, 10, 10, 0, 0, 0, time.UTC)
	for message, want := range map[string]string{
		"Booked! Naxos, 8 to 18 August.":   "2024-08-08 2024-08-19",
		"The vet is on 30 December.":       "2024-12-30 2024-12-31",
		"We moved on 30 December.":         "2023-12-30 2023-12-31",
		"We painted the hall on Monday.":   "2024-04-08 2024-04-09",
		"The plumber comes on Monday.":     "2024-04-15 2024-04-16",
		"The results are out in ten days.": "2024-04-20 2024-04-21",
		"I finished it in ten days.":       "",
		"我明天去看牙医":                          "2024-04-11 2024-04-12",
	} {
		var got []string
		for _, period := range lexicon.Mentions(message, wednesday) {
			got = append(got, period.From.Format(time.DateOnly), period.To.Format(time.DateOnly))
		}
		assert.Equal(t, want, strings.Join(got, " "), message)
	}
}
