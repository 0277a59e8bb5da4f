package domain

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/shorten"
	"github.com/threadkeep/threadkeep/internal/tokens"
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
	// One call reads at most this much of a chat and of the known facts, and less of a small window.
	maxPassageTokens = 6000
	maxKnownTokens   = 2000
	passageLimit     = 100
	relatedFacts     = 20
	recentFacts      = 20
	// readings is how often a passage is offered to a model that answers with something else than the list.
	readings = 2
)

var errMalformedFacts = errUnusableAnswer.Saying("The model did not answer with a list of facts.")

// IExtractionMeter counts proposed facts by what became of them.
type IExtractionMeter interface {
	Proposed(outcome string, count int)
}

// Pace says when a chat is read: after so many turns, or after a pause since the last.
type Pace struct {
	Turns int
	Pause time.Duration
}

// Extractor has a model propose facts from a chat, and keeps those that the user's own words bear out.
type Extractor struct {
	mode   ExtractionMode
	pace   Pace
	chats  IChatGateway
	memory IMemoryGateway
	facts  IFactGateway
	models *Models
	meter  IExtractionMeter
}

// NewExtractor returns an Extractor.
func NewExtractor(mode ExtractionMode, pace Pace, chats IChatGateway, memory IMemoryGateway, facts IFactGateway, models *Models, meter IExtractionMeter) *Extractor {
	return &Extractor{mode: mode, pace: pace, chats: chats, memory: memory, facts: facts, models: models, meter: meter}
}

func (e *Extractor) enabled() bool {
	_, err := e.models.Default()
	return err == nil && e.mode != ExtractionOff
}

// extraction is one job's reading of one chat.
type extraction struct {
	*Extractor

	run    *jobRun
	caller access.Caller
	chatID string
	// room is the size of the model's prompt, and count the most messages in a passage.
	room, count int
	// givenUp has the failure of each passage that the model could not answer.
	givenUp []error
}

func (x *extraction) passageTokens() int { return min(maxPassageTokens, x.room/3) }

// readPassage learns from the first passage of a range. It returns the passage's last seq even if that fails.
func (x *extraction) readPassage(ctx context.Context, unread chat.UnreadRange) (through int64, err error) {
	page, err := x.chats.ListMessages(ctx, x.caller, chat.MessageQuery{
		ChatID: x.chatID, Ascending: true, AfterSeq: unread.AfterSeq, BeforeSeq: unread.ThroughSeq + 1, Kinds: []chat.Kind{chat.KindMessage}, Limit: x.count,
	})
	if err != nil || len(page.Messages) == 0 || !page.Chat.Memory {
		return unread.ThroughSeq, err
	}
	// The message before may be the question that the first one answers.
	before, err := x.chats.ListMessages(ctx, x.caller, chat.MessageQuery{
		ChatID: x.chatID, BeforeSeq: page.Messages[0].Seq, Kinds: []chat.Kind{chat.KindMessage}, Limit: 1,
	})
	if err != nil {
		return 0, err
	}
	passage := readPassage(page.Chat, before.Messages, page.Messages, x.passageTokens())
	if through = passage.through; !page.More && through == page.Messages[len(page.Messages)-1].Seq {
		through = unread.ThroughSeq
	}
	lesson := fact.ExtractedFacts{ChatID: x.chatID, Review: x.mode == ExtractionReview, ThroughSeq: through}
	if !passage.informative() {
		return through, x.learn(ctx, lesson, tally{})
	}

	outcomes := tally{}
	span := x.run.span.Child(SpanStart{Kind: SpanJob, Name: "extract facts", Input: fmt.Sprintf("seq %d to %d", unread.AfterSeq+1, passage.through)})
	defer func() {
		for outcome, count := range outcomes {
			x.meter.Proposed(outcome, count)
		}
		span.End(ended(ctx, outcomes.String(), err))
	}()
	lesson.Proposals, err = x.propose(ctx, span, page.Chat.Owner(), passage, outcomes)
	if err != nil {
		// What came before a cut is kept, but the passage does not count as read.
		if lesson.ThroughSeq = unread.AfterSeq; len(lesson.Proposals) == 0 {
			return through, err
		}
	}
	return through, cmp.Or(x.learn(ctx, lesson, outcomes), err)
}

func (x *extraction) learn(ctx context.Context, lesson fact.ExtractedFacts, outcomes tally) error {
	learned, err := x.facts.StoreExtracted(ctx, x.caller, lesson)
	for _, outcome := range learned {
		outcomes[string(outcome)]++
		if outcome == fact.Stored {
			x.run.facts++
		}
	}
	return err
}

// propose returns the model's proposals that the passage supports, and counts the others.
func (x *extraction) propose(ctx context.Context, span ISpan, owner access.Owner, passage passage, outcomes tally) ([]fact.Proposal, error) {
	listing, known, err := x.known(ctx, owner, passage)
	if err != nil {
		return nil, err
	}
	request := Ask(extractionInstructions, "Known facts:\n"+Enclose("memory", listing)+"\n\nMessages:\n"+passage.String())
	for range readings {
		answer, err := x.models.Complete(ctx, span, request)
		if err != nil {
			return nil, err
		}
		claims, ok := parseClaims(answer.Text)
		if answer.Finish == FinishLength {
			return passage.vet(claims, known, outcomes), publicError(errOutputLimit)
		}
		if ok {
			return passage.vet(claims, known, outcomes), nil
		}
		outcomes[outcomeMalformed]++
	}
	return nil, errMalformedFacts
}

// known lists the facts that a passage may repeat or replace. The first is labelled F1.
func (x *extraction) known(ctx context.Context, owner access.Owner, passage passage) (string, []fact.Fact, error) {
	wanted := fact.KnownFactsQuery{Owner: owner, Recent: recentFacts}
	found, err := x.memory.Search(ctx, x.caller, memory.SearchInput{
		AgentID: owner.AgentID, UserID: owner.UserID, Query: shorten.Start(passage.said(), memory.MaxQueryLength),
		Limit: relatedFacts, Filter: memory.Filter{Kinds: []memory.Kind{memory.KindFact}},
	})
	if err != nil {
		// Going on without them would store contradictions for good. The next job reads this passage again.
		return "", nil, err
	}
	for _, hit := range found.Hits {
		wanted.FactIDs = append(wanted.FactIDs, hit.ID)
	}
	related, err := x.facts.KnownFacts(ctx, x.caller, wanted)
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
