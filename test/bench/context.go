package main

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
)

// measureContext times a block that has all three parts, and then one whose directives overflow it.
func measureContext(r *run) {
	const pinned, standing, tooMany = 5, 5, 500
	t := r.newTenant(harness.Start(r))
	size := r.scaled(10_000)
	facts := r.facts(size)
	for i := range facts {
		switch fact := &facts[i]; {
		case i < pinned:
			fact.Pinned = true
		case i < pinned+standing:
			fact.Kind = []client.FactKind{"directive", "decision"}[i%2]
		case i%10 == 0:
			fact.Kind, fact.Details = "decision", json.RawMessage(`{"state": "closed"}`)
		}
	}
	r.retain(t, facts)
	require.EqualValues(r, size, r.awaitIndex(t).Facts)
	r.compareContext(t, "`/v1/memory/context`, p50, "+grouped(size)+" facts in the bank")

	directives := r.facts(tooMany)
	for i := range directives {
		directives[i].Kind = "directive"
	}
	r.retain(t, directives)
	r.awaitIndex(t)
	r.compareContext(t, fmt.Sprintf("The same, with %d directives more", tooMany), "directives")
}

func (r *run) facts(n int) []client.NewFact {
	facts := make([]client.NewFact, n)
	for i := range facts {
		text := fmt.Sprintf("%s (%d)", r.writer.fill(statements, pick(r.writer, topics)), i)
		facts[i] = client.NewFact{AgentID: agent, UserID: smallUser, Text: text}
	}
	return facts
}

func (r *run) retain(t tenant, facts []client.NewFact) {
	const writers = 4
	r.together(writers, func(first int) {
		for i := first; i < len(facts); i += writers {
			_, err := t.api.CreateFact(r.Context(), facts[i])
			require.NoError(r, err)
		}
	})
}

// compareContext fails the run unless each block lacks exactly what is given.
func (r *run) compareContext(t tenant, measure string, degraded ...string) {
	block := func() time.Duration {
		request := client.ContextRequest{AgentID: agent, UserID: smallUser, Query: r.writer.question(), MinRelevance: new(0.0)}
		return timed(func() {
			reply, err := t.api.MemoryContext(r.Context(), request)
			require.NoError(r, err)
			require.ElementsMatch(r, degraded, reply.Degraded)
			require.Greater(r, reply.Tokens, reply.PinnedTokens)
		})
	}
	times := interleave(rounds, p50(30, block), p50(30, r.searching(t, smallUser)))
	r.addTimes(measure, times[0], "a search", times[1], atMost(2, "×"))
}
