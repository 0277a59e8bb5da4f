package main

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"strings"
)

// chatLength is the number of messages in a usual chat.
const chatLength = 50

// Each line is a topic: its nouns, a bar, and its verbs.
//
//go:embed vocabulary.txt
var vocabulary string

type topic struct{ nouns, verbs []string }

var topics = func() (topics []topic) {
	for line := range strings.Lines(vocabulary) {
		nouns, verbs, _ := strings.Cut(line, "|")
		topics = append(topics, topic{strings.Fields(nouns), strings.Fields(verbs)})
	}
	return topics
}()

// In these, 1 is a person, 2 a verb, 3 an adjective, 4 and 5 nouns, and 6 a time.
var (
	statements = []string{
		"%[1]s %[2]s the %[3]s %[4]s %[6]s.",
		"I think %[1]s %[2]s the %[4]s because of the %[5]s.",
		"The %[4]s was %[3]s, so %[1]s %[2]s it %[6]s.",
		"We talked about the %[4]s and the %[3]s %[5]s %[6]s.",
		"Honestly, the %[4]s that %[1]s %[2]s seems really %[3]s.",
		"Could you remind me whether the %[4]s comes before the %[5]s?",
		"It turned out that nobody had %[2]s the %[4]s, only the %[5]s.",
		"You should compare the %[3]s %[4]s with the %[5]s first.",
	}
	questions = []string{
		"Who %[2]s the %[3]s %[4]s %[6]s?",
		"What did %[1]s say about the %[4]s and the %[5]s?",
		"When was the %[3]s %[4]s %[2]s, and what happened to the %[5]s?",
		"Why did %[1]s think that the %[4]s was %[3]s?",
	}
	people     = strings.Split("my sister,our neighbour,the landlord,a colleague,my father,her friend,the team,Nadia,Tomas,Priya,Wen,Oskar", ",")
	adjectives = strings.Fields("old new expensive cheap small huge strange lovely awful urgent second favourite broken simple famous quiet")
	times      = strings.Split("last week,on Monday,after lunch,in the spring,this morning,a while ago,at night,in March,once again,at last", ",")
	syllables  = strings.Fields("ka lo mi ren tu sha vor bel nix da fe gor hu jin pa quo ri sol ta wen")
)

// writer makes chat-like text from a seed. It is not for concurrent use.
type writer struct {
	random *rand.Rand
	names  *rand.Zipf
	asked  map[string]bool
}

func newWriter(seed uint64) *writer {
	random := rand.New(rand.NewPCG(seed, seed))
	return &writer{random: random, names: rand.NewZipf(random, 1.1, 8, 200_000), asked: map[string]bool{}}
}

func pick[T any](w *writer, choices []T) T { return choices[w.random.IntN(len(choices))] }

func (w *writer) fill(templates []string, t topic) string {
	return fmt.Sprintf(pick(w, templates),
		pick(w, people), pick(w, t.verbs), pick(w, adjectives), pick(w, t.nouns), pick(w, t.nouns), pick(w, times))
}

// name is a made-up word. A few are common and most are rare, which gives the
// text the long tail of a real vocabulary.
func (w *writer) name() string {
	var name strings.Builder
	for n := w.names.Uint64() + uint64(len(syllables)); n > 0; n /= uint64(len(syllables)) {
		name.WriteString(syllables[n%uint64(len(syllables))])
	}
	return name.String()
}

// around makes a message of two statements.
func (w *writer) around(first, second string) string {
	return fmt.Sprintf("%s %s Ask %s or %s.", first, second, w.name(), w.name())
}

func (w *writer) message() string {
	return w.around(w.fill(statements, pick(w, topics)), w.fill(statements, pick(w, topics)))
}

func (w *writer) messages(n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = w.message()
	}
	return texts
}

// question never returns the same text twice, so no cache can answer it.
func (w *writer) question() string {
	for {
		if question := w.fill(questions, pick(w, topics)); !w.asked[question] {
			w.asked[question] = true
			return question
		}
	}
}

func roleAt(i int) string { return [...]string{"user", "assistant"}[i%2] }
