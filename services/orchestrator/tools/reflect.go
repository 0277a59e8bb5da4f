package tools

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/scrub"
	"github.com/threadkeep/threadkeep/internal/tokens"
	agent "github.com/threadkeep/threadkeep/services/agent/domain"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/llm"
	"github.com/threadkeep/threadkeep/services/orchestrator/prompt"
)

//go:embed reflection.txt
var reflectionInstructions string

// MemoryReflect is the name of the tool that answers from many memories.
const MemoryReflect = "memory_reflect"

const (
	reflectionHits = 40
	// maxReflectionTokens bounds the memories that the model reads, and maxQuestionTokens the question.
	maxReflectionTokens = 8000
	maxQuestionTokens   = 500

	nothingRemembered = "Memory holds nothing on this."
)

// citation matches [2] and [1, 4], with the space before it.
var citation = regexp.MustCompile(` ?\[\d+(?:, *\d+)*\]`)

// Reflection returns memory_reflect.
func Reflection(gateway domain.IMemoryGateway, agents domain.IAgentGateway, models *llm.Models) []domain.Tool {
	tool := reflector{gateway, agents, models}
	return []domain.Tool{{
		ToolSpec: domain.ToolSpec{
			Name:        MemoryReflect,
			Description: "Answer a question that needs many memories at once, with citations. Slower than memory_search.",
			ReadOnly:    true,
			Schema: json.RawMessage(`{
				"type": "object",
				"properties": {"question": {"type": "string"}},
				"required": ["question"],
				"additionalProperties": false
			}`),
		},
		Run:     typed(tool.reflect),
		Sources: typed(tool.sources),
	}}
}

type reflection struct {
	Answer string `json:"answer"`
	// Citations holds the memories that the answer cites: [1] is the first.
	Citations []Recalled           `json:"citations"`
	Degraded  []memory.Degradation `json:"degraded"`
}

type reflector struct {
	memory domain.IMemoryGateway
	agents domain.IAgentGateway
	models *llm.Models
}

type reflectArguments struct{ Question string }

func (r reflector) search(ctx context.Context, call domain.Invocation, in reflectArguments) (memory.SearchResult, error) {
	return r.memory.Search(ctx, call.Caller, memory.SearchInput{
		AgentID: call.Owner.AgentID, UserID: call.Owner.UserID, Query: in.Question, Limit: reflectionHits, Now: call.Turn.Now,
		Filter: memory.Filter{Exclude: memory.Exclusion{ChatID: call.Turn.ChatID, FromSeq: call.Turn.Seq}},
	})
}

// sources returns the memories that a reflection may cite, without asking a model.
func (r reflector) sources(ctx context.Context, call domain.Invocation, in reflectArguments) (sources []Recalled, _ error) {
	found, err := r.search(ctx, call, in)
	for _, hit := range found.Hits {
		sources = append(sources, recalled(hit.Item, hit.Truncated))
	}
	return sources, err
}

func (r reflector) reflect(ctx context.Context, call domain.Invocation, in reflectArguments) (reflection, error) {
	if strings.TrimSpace(in.Question) == "" || tokens.Estimate(in.Question) > maxQuestionTokens {
		return reflection{}, apperr.Field("arguments.question", "must not be blank, or longer than about %d tokens", maxQuestionTokens)
	}
	setup, err := r.agents.Setup(ctx, call.Caller, agent.SetupQuery{Owner: call.Owner})
	if err == nil && call.Turn.ChatID == "" {
		err = setup.CheckQuota(time.Now()) // A turn has been let in already.
	}
	if err != nil {
		return reflection{}, err
	}
	chain, err := r.models.Chain(setup.Definition.Memory.Model)
	if err != nil {
		return reflection{}, err
	}
	found, err := r.search(ctx, call, in)
	if err != nil {
		return reflection{}, err
	}
	result := reflection{Answer: nothingRemembered, Citations: []Recalled{}, Degraded: append([]memory.Degradation{}, found.Degraded...)}
	listing, shown := listMemories(found.Hits, min(maxReflectionTokens, chain[0].PromptTokens()/2))
	if len(shown) == 0 {
		return result, nil
	}
	instructions := prompt.ForAgent(reflectionInstructions, setup.Definition.Memory)
	answer, err := r.models.Complete(ctx, call.Span, chain, domain.Ask(instructions, prompt.Enclose("memory", listing)+"\n\nQuestion: "+in.Question))
	if err != nil {
		return reflection{}, err
	}
	if answer.Finish == domain.FinishRefusal || strings.TrimSpace(answer.Text) == "" {
		return reflection{}, domain.ErrModelUnavailable.Saying("The model declined to answer.")
	}
	result.Answer = citation.ReplaceAllStringFunc(scrub.Credentials(strings.TrimSpace(answer.Text)), func(cited string) string {
		return result.cite(cited, shown)
	})
	report(call, result.Citations...)
	return result, nil
}

// listMemories numbers the best hits that fit, oldest first, so that a change reads as one.
func listMemories(hits []memory.Hit, room int) (listing string, shown []memory.Hit) {
	line := func(number int, hit memory.Hit) string {
		who := strings.TrimSpace(hit.Role + " " + hit.Name)
		if hit.Kind == memory.KindFact {
			who = "fact"
		}
		return fmt.Sprintf("[%d] %s, %s\n", number, hit.CreatedAt.UTC().Format(time.DateOnly), memory.PromptLine(who+": "+hit.Text))
	}
	for _, hit := range hits {
		if cost := tokens.Estimate(line(len(hits), hit)); cost <= room {
			room, shown = room-cost, append(shown, hit)
		}
	}
	slices.SortStableFunc(shown, func(a, b memory.Hit) int { return a.CreatedAt.Compare(b.CreatedAt) })
	var lines strings.Builder
	for i, hit := range shown {
		lines.WriteString(line(i+1, hit))
	}
	return lines.String(), shown
}

// cite records one of the model's citations, and returns it renumbered. A number that names no memory is dropped.
func (r *reflection) cite(cited string, shown []memory.Hit) string {
	space, numbers, _ := strings.Cut(strings.TrimSuffix(cited, "]"), "[")
	var renumbered strings.Builder
	for digits := range strings.SplitSeq(numbers, ",") {
		number, err := strconv.Atoi(strings.TrimSpace(digits))
		if err != nil || number < 1 || number > len(shown) {
			continue
		}
		hit := shown[number-1]
		i := slices.IndexFunc(r.Citations, func(known Recalled) bool { return known.ID == hit.ID })
		if i < 0 {
			i, r.Citations = len(r.Citations), append(r.Citations, recalled(hit.Item, hit.Truncated))
		}
		fmt.Fprintf(&renumbered, "%s[%d]", space, i+1)
		space = ""
	}
	return renumbered.String()
}
