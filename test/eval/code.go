package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/pkg/client"
)

// codeModule is the public repository that codeQuestions ask about. Their line numbers hold for this version alone.
const codeModule, codeAgent = "github.com/hibiken/asynq@v0.26.0", "eval-code"

// codeQuestions are model-labelled.
//
//go:embed code.jsonl
var codeQuestions string

// codeQuestion is answered by any of some declarations, each with its comment.
type codeQuestion struct {
	Question string
	Answers  []codeAnswer
}

type codeAnswer struct {
	Path     string
	From, To int
}

func (q codeQuestion) answeredBy(hit client.Hit) bool {
	return slices.ContainsFunc(q.Answers, func(a codeAnswer) bool {
		return a.Path == hit.ExternalID && a.From <= hit.Lines.To && hit.Lines.From <= a.To
	})
}

// measureCode indexes the module, and prints how often a search finds the lines that answer a question.
func measureCode(ctx context.Context, running server, out, progress io.Writer) error {
	var module struct{ Dir string }
	described, err := exec.CommandContext(ctx, "go", "mod", "download", "-json", codeModule).Output()
	if err != nil || json.Unmarshal(described, &module) != nil {
		return fmt.Errorf("download %s: %s", codeModule, bytes.TrimSpace(described))
	}
	fmt.Fprintln(progress, "Indexing", codeModule)
	index := exec.CommandContext(ctx, running.binary, "index", module.Dir, "--agent", codeAgent)
	index.Env, index.Stdout, index.Stderr = append(os.Environ(), "THREADKEEP_URL="+running.url, "THREADKEEP_API_KEY="+running.key), progress, progress
	if err := index.Run(); err != nil {
		return fmt.Errorf("threadkeep index: %w", err)
	}
	var asked, inFive, inTen, reciprocal float64
	api, deadline := client.New(running.url, running.key), time.Now().Add(15*time.Minute)
	for line := range strings.Lines(codeQuestions) {
		var q codeQuestion
		if err := json.Unmarshal([]byte(line), &q); err != nil {
			return err
		}
		var found client.SearchResult
		for !found.Fresh {
			if found, err = api.Search(ctx, client.SearchRequest{AgentID: codeAgent, Query: q.Question, Limit: 10, WaitMs: 30_000}); err != nil {
				return err
			}
			if time.Now().After(deadline) || found.Fresh && len(found.Degraded) > 0 {
				return fmt.Errorf("the index is late, or a search went without %v", found.Degraded)
			}
		}
		asked++
		rank := slices.IndexFunc(found.Hits, q.answeredBy) + 1
		if rank == 0 {
			fmt.Fprintln(progress, "  missed:", q.Question)
			continue
		}
		if inTen, reciprocal = inTen+1, reciprocal+1/float64(rank); rank <= 5 {
			inFive++
		}
	}
	_, err = fmt.Fprintf(out, "\nCode, %.0f questions on %s: recall@5 %.2f, recall@10 %.2f, MRR %.2f\n", asked, codeModule, inFive/asked, inTen/asked, reciprocal/asked)
	return err
}
