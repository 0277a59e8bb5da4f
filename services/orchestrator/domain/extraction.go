package domain

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/threadkeep/threadkeep/pkg/tokens"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
)

//go:embed prompts/extraction.txt
var extractionInstructions string

// ExtractionMode says what becomes of extracted facts.
type ExtractionMode string

// The values of FACT_EXTRACTION.
const (
	ExtractionAuto   ExtractionMode = "auto"
	ExtractionReview ExtractionMode = "review"
	ExtractionOff    ExtractionMode = "off"
)

const (
	jobExtraction = "extraction"

	// One call reads at most this much of a chat and of the known facts, and less of a small window.
	maxPassageTokens = 6000
	maxKnownTokens   = 2000
	// maxExtractionOutput leaves room for a model that thinks first.
	maxExtractionOutput = 4096
	// maxPassages bounds one job, so that a long chat does not keep a slot to itself.
	maxPassages  = 10
	passageLimit = 100
	relatedFacts = 20
	recentFacts  = 20
	// readings is how often a passage is offered to a model that answers with something else than the list.
	readings = 2
)

var errMalformedFacts = errors.New("the model did not answer with a list of facts")

// IExtractionMeter counts proposed facts by what became of them.
type IExtractionMeter interface {
	Proposed(outcome string, count int)
}

// Extractor has a model propose facts from a chat, and keeps those that the user's own words bear out.
type Extractor struct {
	mode   ExtractionMode
	chats  IChatGateway
	memory IMemoryGateway
	facts  IFactGateway
	models *Models
	jobs   *Jobs
	meter  IExtractionMeter
}

// NewExtractor returns an Extractor.
func NewExtractor(mode ExtractionMode, chats IChatGateway, memory IMemoryGateway, facts IFactGateway, models *Models, jobs *Jobs, meter IExtractionMeter) *Extractor {
	return &Extractor{mode: mode, chats: chats, memory: memory, facts: facts, models: models, jobs: jobs, meter: meter}
}

// wanted reports whether there is any point in reading a chat.
func (e *Extractor) wanted(of chat.Chat) bool {
	_, err := e.models.Default()
	return err == nil && e.mode != ExtractionOff && of.Memory
}

// queue has a chat read in the background. A refusal is counted, and the next job reads on from the same place.
func (e *Extractor) queue(tenant access.Tenant, of chat.Chat) {
	_ = e.jobs.Submit(Job{Name: jobExtraction, Tenant: tenant, Chat: of, Run: func(ctx context.Context, span ISpan) error {
		return e.Consolidate(ctx, span, tenant, of)
	}})
}

// Consolidate reads what it has not yet read of a chat. What is too much for one job is left to another.
func (e *Extractor) Consolidate(ctx context.Context, span ISpan, tenant access.Tenant, of chat.Chat) error {
	if !e.wanted(of) {
		return nil
	}
	model, err := e.models.Default()
	if err != nil {
		return err
	}
	run := extraction{Extractor: e, caller: access.TenantCaller(tenant), chatID: of.ID, room: model.promptTokens()}
	if run.through, err = e.facts.ExtractedThrough(ctx, run.caller, chat.ChatRef{ChatID: of.ID}); err != nil {
		return err
	}
	run.through = max(run.through, of.ClearedSeq)

	var skipped []error
	for range maxPassages {
		more, err := run.step(ctx, span)
		if !more {
			return errors.Join(append(skipped, err)...)
		}
		skipped = append(skipped, err)
	}
	e.queue(tenant, of)
	return errors.Join(skipped...)
}

// extraction is one job's reading of one chat.
type extraction struct {
	*Extractor

	caller  access.Caller
	chatID  string
	through int64
	// room is the size of the model's prompt.
	room int
}

// step reads the next passage, and reports whether to go on.
func (x *extraction) step(ctx context.Context, parent ISpan) (more bool, err error) {
	page, err := x.chats.ListMessages(ctx, x.caller, chat.MessageQuery{
		ChatID: x.chatID, Ascending: true, AfterSeq: x.through, Kinds: []chat.Kind{chat.KindMessage}, Limit: passageLimit,
	})
	if err != nil || len(page.Messages) == 0 || !page.Chat.Memory {
		return false, err
	}
	// The message before may be the question that the first one answers.
	before, err := x.chats.ListMessages(ctx, x.caller, chat.MessageQuery{
		ChatID: x.chatID, BeforeSeq: page.Messages[0].Seq, Kinds: []chat.Kind{chat.KindMessage}, Limit: 1,
	})
	if err != nil {
		return false, err
	}
	passage := readPassage(page.Chat, before.Messages, page.Messages, min(maxPassageTokens, x.room/3))
	more = page.More || passage.through < page.Messages[len(page.Messages)-1].Seq
	lesson := fact.Lesson{ChatID: x.chatID, Review: x.mode == ExtractionReview, ThroughSeq: passage.through}
	if !passage.informative() {
		return more, x.learn(ctx, lesson, tally{})
	}

	outcomes := tally{}
	span := parent.Child(SpanStart{Kind: SpanJob, Name: "extract facts", Input: fmt.Sprintf("seq %d to %d", x.through+1, passage.through)})
	defer func() {
		for outcome, count := range outcomes {
			x.meter.Proposed(outcome, count)
		}
		span.End(ended(ctx, outcomes.String(), err))
	}()
	lesson.Proposals, err = x.propose(ctx, span, page.Chat.Owner(), passage, outcomes)
	// The end of a chat is offered again by the next job. An earlier passage is given up, or it would block all that follows.
	if err != nil && (!more || !errors.Is(err, errMalformedFacts)) {
		return false, err
	}
	if failure := x.learn(ctx, lesson, outcomes); failure != nil {
		return false, failure
	}
	return more, err
}

func (x *extraction) learn(ctx context.Context, lesson fact.Lesson, outcomes tally) error {
	learned, err := x.facts.Learn(ctx, x.caller, lesson)
	for _, outcome := range learned {
		outcomes[string(outcome)]++
	}
	x.through = lesson.ThroughSeq
	return err
}

// propose returns the model's proposals that the passage supports, and counts the others.
func (x *extraction) propose(ctx context.Context, span ISpan, owner access.Owner, passage passage, outcomes tally) ([]fact.Proposal, error) {
	listing, known, err := x.known(ctx, owner, passage)
	if err != nil {
		return nil, err
	}
	request := Ask(extractionInstructions, "Known facts:\n"+Enclose("memory", listing)+"\n\nMessages:\n"+passage.String())
	request.MaxOutputTokens = maxExtractionOutput
	for range readings {
		answer, err := x.models.Complete(ctx, span, request)
		if err != nil {
			return nil, err
		}
		if claims, ok := parseClaims(answer.Text); ok {
			return passage.vet(claims, known, outcomes), nil
		}
		outcomes[outcomeMalformed]++
	}
	return nil, errMalformedFacts
}

// known lists the facts that a passage may repeat or replace. The first is labelled F1.
func (x *extraction) known(ctx context.Context, owner access.Owner, passage passage) (string, []fact.Fact, error) {
	wanted := fact.Acquaintance{Owner: owner, Recent: recentFacts}
	found, err := x.memory.Search(ctx, x.caller, memory.SearchInput{
		AgentID: owner.AgentID, UserID: owner.UserID, Query: chat.FirstChars(passage.said(), memory.MaxQueryLength),
		Limit: relatedFacts, Filter: memory.Filter{Kinds: []memory.Kind{memory.KindFact}},
	})
	if err != nil {
		// Going on without them would store contradictions for good. The next job reads this passage again.
		return "", nil, err
	}
	for _, hit := range found.Hits {
		wanted.FactIDs = append(wanted.FactIDs, hit.ID)
	}
	related, err := x.facts.Related(ctx, x.caller, wanted)
	if err != nil {
		return "", nil, err
	}
	var (
		listing strings.Builder
		listed  []fact.Fact
		room    = min(maxKnownTokens, x.room/6)
	)
	for _, known := range related {
		about := string(known.Kind)
		if known.Key != "" {
			about += ", key " + known.Key
		}
		line := memory.PromptLine(fmt.Sprintf("%s (%s): %s", factLabel(len(listed)), about, known.Text)) + "\n"
		if cost := tokens.Estimate(line); cost <= room {
			room, listed = room-cost, append(listed, known)
			listing.WriteString(line)
		}
	}
	return strings.TrimSpace(listing.String()), listed, nil
}

func factLabel(index int) string { return fmt.Sprintf("F%d", index+1) }

// tally counts proposals by outcome.
type tally map[string]int

func (t tally) String() string {
	encoded, _ := json.Marshal(t) // A map of counts always encodes.
	return string(encoded)
}
