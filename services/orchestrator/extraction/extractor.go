// Package extraction has a model read a chat in batches of messages and propose facts.
// It stores only those that the user's own words support.
package extraction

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
	agent "github.com/threadkeep/threadkeep/services/agent/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/llm"
	"github.com/threadkeep/threadkeep/services/orchestrator/prompt"
)

//go:embed extraction.txt
var extractionInstructions string

// Mode says what becomes of extracted facts.
type Mode string

// The values of FACT_EXTRACTION.
const (
	ModeAuto   Mode = "auto"
	ModeReview Mode = "review"
	ModeOff    Mode = "off"
)

const (
	// One call reads at most this much of a chat and of the known facts, and less of a small window.
	maxBatchTokens = 6000
	maxKnownTokens = 2000
	batchLimit     = 100
	relatedFacts   = 20
	recentFacts    = 20
	// maxAttempts is how often a batch is offered to a model that answers with something else than the list.
	maxAttempts = 2
)

var errMalformedFacts = domain.ErrUnusableAnswer.Saying("The model did not answer with a list of facts.")

// Schedule says when a chat is read: after so many turns, or after a pause since the last.
type Schedule struct {
	Turns int
	Pause time.Duration
}

// Extractor has a model propose facts from a chat, and keeps those that the user's own words bear out.
type Extractor struct {
	Mode     Mode
	Schedule Schedule
	Messages domain.IMessageGateway
	Unread   domain.IUnreadGateway
	Memory   domain.IMemoryGateway
	Facts    domain.IExtractionGateway
	Metrics  domain.IMetricsGateway
	Models   *llm.Models
}

// Enabled reports whether extraction is on for an agent, and has a model.
func (e *Extractor) Enabled(own agent.Memory) bool {
	_, err := e.Models.Chain("")
	return (err == nil || own.Model != "") && e.mode(own) != ModeOff
}

func (e *Extractor) mode(own agent.Memory) Mode { return cmp.Or(Mode(own.Extraction), e.Mode) }

// Input names the chat to read, and the job that asks for it.
type Input struct {
	Job  chat.Job
	Chat chat.Chat
	// Agent is from the record of the chat's agent.
	Agent agent.Memory
	Span  domain.ISpan
	// ShouldYield is asked after each batch, and reports whether to stop there for now.
	ShouldYield func() bool
}

// run is one job's reading of one chat.
type run struct {
	*Extractor
	Input

	caller access.Caller
	chain  []domain.Profile
	// room is the size of the model's prompt, and count the most messages in a batch.
	room, count int
	// givenUp has the failure of each batch that the model could not answer.
	givenUp []error
	stored  int
	yielded bool
}

func (x *run) batchTokens() int { return min(maxBatchTokens, x.room/3) }

// readBatch learns from the first batch of a range. It returns the batch's last seq even if that fails.
func (x *run) readBatch(ctx context.Context, unread chat.UnreadRange) (through int64, err error) {
	page, err := x.Messages.ListMessages(ctx, x.caller, chat.MessageQuery{
		ChatID: x.Chat.ID, Ascending: true, AfterSeq: unread.AfterSeq, BeforeSeq: unread.ThroughSeq + 1, Kinds: []chat.Kind{chat.KindMessage}, Limit: x.count,
	})
	if err != nil || len(page.Messages) == 0 || !page.Chat.Memory {
		return unread.ThroughSeq, err
	}
	// The message before may be the question that the first one answers.
	before, err := x.Messages.ListMessages(ctx, x.caller, chat.MessageQuery{
		ChatID: x.Chat.ID, BeforeSeq: page.Messages[0].Seq, Kinds: []chat.Kind{chat.KindMessage}, Limit: 1,
	})
	if err != nil {
		return 0, err
	}
	if x.Agent.ExtractFrom == agent.ExtractFromTurns {
		if err := x.leaveOutAppended(ctx, page); err != nil {
			return 0, err
		}
	}
	batch := newBatch(page.Chat, before.Messages, page.Messages, x.batchTokens())
	if through = batch.through; !page.More && through == page.Messages[len(page.Messages)-1].Seq {
		through = unread.ThroughSeq
	}
	lesson := fact.ExtractedFacts{ChatID: x.Chat.ID, Review: x.mode(x.Agent) == ModeReview, ThroughSeq: through, ReadAtRevision: page.Chat.Revision}
	authors := batch.authors(page.Chat)
	if len(authors) == 0 {
		return through, x.learn(ctx, lesson, outcomeCounts{})
	}
	for i, author := range authors {
		// The batch counts as read only after its last author.
		if lesson.UserID, lesson.ThroughSeq = author, unread.AfterSeq; i == len(authors)-1 {
			lesson.ThroughSeq = through
		}
		if err := x.readAuthor(ctx, batch.by(page.Chat, author), lesson, unread.AfterSeq); err != nil {
			return through, err
		}
	}
	return through, nil
}

// readAuthor learns from one user's side of a batch that follows a seq. Each user's facts are read and stored apart.
func (x *run) readAuthor(ctx context.Context, batch batch, lesson fact.ExtractedFacts, after int64) (err error) {
	outcomes := outcomeCounts{}
	span := x.Span.Child(domain.SpanStart{Kind: domain.SpanJob, Name: "extract facts", Input: fmt.Sprintf("seq %d to %d", after+1, batch.through)})
	defer func() {
		for outcome, count := range outcomes {
			x.Metrics.FactsProposed(outcome, count)
		}
		span.End(domain.SpanResultOf(ctx, outcomes.String(), err))
	}()
	lesson.Proposals, err = x.propose(ctx, span, access.Owner{AgentID: x.Chat.AgentID, UserID: lesson.UserID}, batch, outcomes)
	if err != nil {
		// What came before a cut is kept, but the batch does not count as read.
		if lesson.ThroughSeq = after; len(lesson.Proposals) == 0 {
			return err
		}
	}
	return cmp.Or(x.learn(ctx, lesson, outcomes), err)
}

// leaveOutAppended marks the user's messages that no turn has answered, or is answering, as not to be remembered.
func (x *run) leaveOutAppended(ctx context.Context, page chat.MessagePage) error {
	last := page.Messages[len(page.Messages)-1]
	// A reply comes soon after its message, but perhaps not in the same page.
	replies, err := x.Messages.ListMessages(ctx, x.caller, chat.MessageQuery{
		ChatID: x.Chat.ID, Ascending: true, AfterSeq: page.Messages[0].Seq, Kinds: []chat.Kind{chat.KindMessage, chat.KindFailure},
		Limit: 2*len(page.Messages) + 1, FirstChars: 1, AllBranches: true,
	})
	answered := map[int64]bool{last.Seq: page.Chat.ActiveTurn != nil && last.TraceID != ""}
	for _, reply := range replies.Messages {
		answered[reply.ReplyToSeq] = true
	}
	for i, m := range page.Messages {
		page.Messages[i].NoMemory = m.NoMemory || m.Role == chat.RoleUser && !answered[m.Seq]
	}
	return err
}

func (x *run) learn(ctx context.Context, lesson fact.ExtractedFacts, outcomes outcomeCounts) error {
	learned, err := x.Facts.StoreExtracted(ctx, x.caller, lesson)
	for _, outcome := range learned {
		outcomes[string(outcome)]++
		if outcome == fact.Stored {
			x.stored++
		}
	}
	return err
}

// propose returns the model's proposals that the batch supports, and counts the others.
func (x *run) propose(ctx context.Context, span domain.ISpan, owner access.Owner, batch batch, outcomes outcomeCounts) ([]fact.Proposal, error) {
	listing, known, err := x.known(ctx, owner, batch)
	if err != nil {
		return nil, err
	}
	request := domain.Ask(prompt.ForAgent(extractionInstructions, x.Agent), "Known facts:\n"+prompt.Enclose("memory", listing)+"\n\nMessages:\n"+batch.String())
	for range maxAttempts {
		answer, err := x.Models.Complete(ctx, span, x.chain, request)
		if err != nil {
			return nil, err
		}
		written, ok := parseFacts(answer.Text)
		if answer.Finish == domain.FinishLength {
			return batch.verify(written, known, outcomes), llm.PublicError(llm.ErrOutputLimit)
		}
		if ok {
			return batch.verify(written, known, outcomes), nil
		}
		outcomes[outcomeMalformed]++
	}
	return nil, errMalformedFacts
}

// known lists the facts that a batch may repeat or replace. The first is labelled F1.
func (x *run) known(ctx context.Context, owner access.Owner, batch batch) (string, []fact.Fact, error) {
	wanted := fact.KnownFactsQuery{Owner: owner, Recent: recentFacts}
	found, err := x.Memory.Search(ctx, x.caller, memory.SearchInput{
		AgentID: owner.AgentID, UserID: owner.UserID, Query: shorten.Start(batch.said(), memory.MaxQueryLength),
		Limit: relatedFacts, Filter: memory.Filter{Kinds: []memory.Kind{memory.KindFact}},
	})
	if err != nil {
		// Going on without them would store contradictions for good. The next job reads this batch again.
		return "", nil, err
	}
	for _, hit := range found.Hits {
		wanted.FactIDs = append(wanted.FactIDs, hit.ID)
	}
	related, err := x.Facts.KnownFacts(ctx, x.caller, wanted)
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

// outcomeCounts counts proposals by outcome.
type outcomeCounts map[string]int

func (t outcomeCounts) String() string {
	encoded, _ := json.Marshal(t) // A map of counts always encodes.
	return string(encoded)
}
