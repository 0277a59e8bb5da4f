package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/threadkeep/threadkeep/pkg/client"
)

const hitsJudged = 10

// outcome is how one question fared.
type outcome struct {
	Set      string   `json:"set"`
	Corpus   string   `json:"corpus"`
	Category string   `json:"category"`
	Question string   `json:"question"`
	Evidence []string `json:"evidence"`
	// Hits holds the ids of the messages found, best first.
	Hits []string `json:"hits"`

	took time.Duration
}

// ask puts every question of a corpus to the search route. A degraded reply
// would measure something else, so it is an error.
func ask(ctx context.Context, api *client.Client, c corpus, disable []string) ([]outcome, error) {
	outcomes := make([]outcome, 0, len(c.questions))
	for _, q := range c.questions {
		started := time.Now()
		result, err := api.Search(ctx, client.SearchRequest{
			AgentID: agent, UserID: c.user, Query: q.Question, Limit: hitsJudged, Now: time.UnixMilli(q.AskedAt).UTC(), Disable: disable,
		})
		if err == nil && len(result.Degraded) > 0 {
			err = fmt.Errorf("the reply is degraded: %v", result.Degraded)
		}
		if err != nil {
			return nil, fmt.Errorf("%s/%s: %q: %w", c.set, c.name, q.Question, err)
		}
		o := outcome{Set: c.set, Corpus: c.name, Category: q.Category, Question: q.Question, took: time.Since(started)}
		o.Evidence = slices.Compact(slices.Sorted(slices.Values(q.Evidence)))
		for _, hit := range result.Hits {
			o.Hits = append(o.Hits, hit.ExternalID)
		}
		outcomes = append(outcomes, o)
	}
	return outcomes, nil
}

// recall is the share of the evidence among the first k hits.
func (o outcome) recall(k int) float64 {
	found := 0
	for _, id := range o.Evidence {
		if slices.Contains(o.Hits[:min(k, len(o.Hits))], id) {
			found++
		}
	}
	return float64(found) / float64(len(o.Evidence))
}

// figures are means over questions, except for the median time.
type figures struct {
	questions                     int
	recall5, recall10, hit10, mrr float64
	median                        time.Duration
}

func summarise(outcomes []outcome) figures {
	f := figures{questions: len(outcomes)}
	n := float64(len(outcomes))
	times := make([]time.Duration, len(outcomes))
	for i, o := range outcomes {
		f.recall5 += o.recall(5) / n
		f.recall10 += o.recall(hitsJudged) / n
		if first := slices.IndexFunc(o.Hits, func(id string) bool { return slices.Contains(o.Evidence, id) }); first >= 0 {
			f.hit10 += 1 / n
			f.mrr += 1 / float64(first+1) / n
		}
		times[i] = o.took
	}
	slices.Sort(times)
	f.median = times[len(times)/2]
	return f
}
