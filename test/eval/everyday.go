package main

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// everydayCases are what an assistant's user asks and benchmarks do not: an answer that has changed, a date
// in a message, a story beside the truth. They are our own, and model-labelled.
//
//go:embed everyday.jsonl
var everydayCases string

const everydaySet = "everyday"

// everydayCase is a question with the chats that bear on it. The cases of one person make a corpus.
type everydayCase struct {
	Person   int    `json:"person"`
	Category string `json:"category"`
	Question string `json:"question"`
	// Translated, if set, is the question in another language. Its evidence is the first line of the first chat.
	Translated string `json:"translated"`
	Asked      string `json:"asked"`
	Chats      []struct {
		On string `json:"on"`
		// Lines take turns, the user's first. Evidence is the index of the one that answers.
		Lines    []string `json:"lines"`
		Evidence *int     `json:"evidence"`
	} `json:"chats"`
}

// The cases take place in this span of time, and the day after it.
var everydayFrom, everydayTo = noonOf("2024-01-01"), noonOf("2024-12-29")

func noonOf(day string) int64 {
	at, _ := time.Parse(time.DateOnly, day)
	return at.Add(12 * time.Hour).UnixMilli()
}

// everydayCorpora returns a corpus for each person. Each has the messages of one of the distractors, if there are any.
func everydayCorpora(distractors []corpus) ([]corpus, error) {
	var corpora []corpus
	for line := range strings.Lines(everydayCases) {
		var one everydayCase
		if err := json.Unmarshal([]byte(line), &one); err != nil {
			return nil, err
		}
		if one.Person > len(corpora) {
			corpora = append(corpora, corpus{set: everydaySet, name: fmt.Sprintf("%02d", one.Person)})
		}
		corpora[one.Person-1].addCase(one)
	}
	for i := range corpora {
		c := &corpora[i]
		if len(distractors) > 0 {
			c.addDistractors(distractors[i%len(distractors)].messages)
		}
		slices.SortStableFunc(c.messages, func(a, b message) int { return int(a.Timestamp - b.Timestamp) })
		c.nameUser()
	}
	return corpora, nil
}

func (c *corpus) addCase(one everydayCase) {
	q := question{Question: one.Question, Category: one.Category, AskedAt: noonOf(one.Asked)}
	if one.Translated != "" {
		first := fmt.Sprint("case-", len(c.messages), ".0")
		c.questions = append(c.questions, question{Question: one.Translated, Category: "translated", AskedAt: q.AskedAt, Evidence: []string{first}})
	}
	for _, chat := range one.Chats {
		name := fmt.Sprint("case-", len(c.messages))
		for i, text := range chat.Lines {
			m := message{ID: fmt.Sprint(name, ".", i), Chat: name, Role: []string{"user", "assistant"}[i%2], Content: text}
			m.Timestamp = noonOf(chat.On) + int64(len(c.messages))*time.Second.Milliseconds()
			c.messages = append(c.messages, m)
			if chat.Evidence != nil && *chat.Evidence == i {
				q.Evidence = append(q.Evidence, m.ID)
			}
		}
	}
	c.questions = append(c.questions, q)
}

// addDistractors spreads another corpus's chats evenly over the time of the cases.
func (c *corpus) addDistractors(messages []message) {
	var chats []string
	for _, m := range messages {
		if !slices.Contains(chats, m.Chat) {
			chats = append(chats, m.Chat)
		}
	}
	for i, m := range messages {
		start := everydayFrom + (everydayTo-everydayFrom)*int64(slices.Index(chats, m.Chat))/int64(len(chats))
		m.Timestamp = start + int64(i)*time.Second.Milliseconds()
		c.messages = append(c.messages, m)
	}
}
