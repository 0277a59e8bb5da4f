// Package chatcontext writes a chat's prompt for a caller that runs its own loop: the instructions,
// the summary, the memory block, and as many of the newest messages as fit.
package chatcontext

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/msgformat"
	"github.com/threadkeep/threadkeep/internal/tokens"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	agent "github.com/threadkeep/threadkeep/services/agent/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	memory "github.com/threadkeep/threadkeep/services/memory/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/prompt"
)

const (
	recallTimeout = 4 * time.Second
	// framingTokens covers the message that holds the system text, and the one that may have to open the conversation.
	framingTokens = 60
)

// Deps is what a [Builder] needs.
type Deps struct {
	Agents   domain.IAgentGateway
	Store    domain.IMessageGateway
	Pins     domain.IPinGateway
	Files    domain.IFileGateway
	Recaller domain.IRecallGateway
	Limits   domain.Limits
	Log      *slog.Logger
}

// Builder writes prompts.
type Builder struct{ deps Deps }

// NewBuilder returns a Builder.
func NewBuilder(deps Deps) *Builder { return &Builder{deps: deps} }

// draft is one prompt as it is being written.
type draft struct {
	Deps
	domain.Context

	// caller reads the chat, so a restricted key gets none of what is hidden from it.
	caller  access.Caller
	in      domain.ContextInput
	chat    chat.Chat
	agent   agent.Definition
	summary chat.Message
	history history
	// wholePins holds the ids of the pins that are not cut.
	wholePins []string
	// room is how many tokens are still free.
	room int
}

// Build returns a prompt of at most in.MaxTokens. It stores nothing.
func (b *Builder) Build(ctx context.Context, caller access.Caller, in domain.ContextInput) (domain.Context, error) {
	d := &draft{Deps: b.deps, caller: caller, in: in}
	instructions, err := d.read(ctx)
	if err != nil {
		return domain.Context{}, err
	}
	d.Budget = chat.Budget{Window: in.MaxTokens, System: domain.TextTokens(instructions)}
	if d.room = in.MaxTokens - framingTokens - d.Budget.System - d.history.takeNeeded(); d.room < 0 {
		return domain.Context{}, domain.ErrContextOverflow.Saying(
			"The instructions and the latest messages need about %d tokens, which is more than maxTokens.", in.MaxTokens-d.room)
	}
	pins, err := d.fitPins(ctx)
	if err != nil {
		return domain.Context{}, err
	}
	summary := d.fitSummary()
	block := d.recall(ctx)
	d.history.takeNewest(d.room)
	d.System = strings.Join(slices.DeleteFunc([]string{instructions, pins, summary, block}, func(text string) bool { return text == "" }), "\n\n")

	d.Messages, d.Budget.History, d.Budget.Dropped = d.history.result(d.summary.CoversSeq)
	if d.history.filesCut {
		d.Degraded.Add(domain.DegradedFiles)
	}
	if d.Budget.Dropped > 0 {
		d.Degraded.Add(domain.DegradedHistory)
	}
	if in.Format == msgformat.OpenAI {
		first, _ := json.Marshal(map[string]string{"role": "system", "content": d.System}) // It holds only strings.
		d.System, d.Messages = "", slices.Insert(d.Messages, 0, first)
	}
	return d.Context, nil
}

// read gathers all but the memory block, and returns the instructions.
func (d *draft) read(ctx context.Context) (instructions string, err error) {
	if d.summary, d.chat, err = prompt.LatestSummary(ctx, d.Store, d.caller, d.in.ChatID); err != nil {
		return "", err
	}
	setup, err := d.Agents.Setup(ctx, access.TenantCaller(d.caller.Tenant), agent.SetupQuery{ChatID: d.chat.ID})
	if err != nil {
		return "", err
	}
	if d.agent = setup.Definition; d.caller.Restricted() {
		d.agent.System = ""
	}
	stored, err := prompt.ReadInstructions(ctx, d.Store, d.caller, d.chat.ID, d.in.MaxTokens)
	if err != nil {
		return "", err
	}
	files := prompt.Files{Store: d.Files, Caller: d.caller, Chat: d.chat}
	d.history, err = readHistory(ctx, d.Store, files, d.in, d.summary.CoversSeq, d.Limits.KeptMessages())
	return prompt.Instructions(d.agent.System, time.Now().UTC(), stored), err
}

func (d *draft) fitPins(ctx context.Context) (text string, _ error) {
	pins, err := prompt.ReadPins(ctx, d.Pins, d.caller, d.chat)
	if text, d.wholePins = pins.Fit(d.room * 2 / 3); len(d.wholePins) < len(pins) {
		d.Degraded.Add(domain.DegradedPinned)
	}
	d.Budget.Pinned = domain.TextTokens(text)
	d.room -= d.Budget.Pinned
	return text, err
}

// fitSummary gives the summary at most half of the room, so that it cannot crowd out the latest messages.
func (d *draft) fitSummary() string {
	text := tokens.Clip(d.summary.Content.Text, d.room/2-domain.TextTokens(prompt.Enclose("summary", "")))
	if text != d.summary.Content.Text {
		d.Degraded.Add(domain.DegradedHistory)
	}
	if text == "" {
		return ""
	}
	text = prompt.Enclose("summary", text)
	d.Budget.Summary = domain.TextTokens(text)
	d.room -= d.Budget.Summary
	return text
}

// recall returns the memory block. It leaves out what the prompt will hold however large the block is.
func (d *draft) recall(ctx context.Context) string {
	owner := d.chat.MemoryOwner()
	in := memory.ContextInput{
		AgentID: owner.AgentID, UserID: owner.UserID, Query: cmp.Or(d.in.Query, d.history.question()), Room: new(d.room), MinRelevance: d.agent.Memory.MinRelevance,
		MaxTokens: min(*cmp.Or(d.agent.Memory.Tokens, &d.Limits.MemoryTokens), d.room/2),
	}
	in.Exclude = memory.Exclusion{ChatID: d.chat.ID, FromSeq: d.history.firstSeqWithin(d.room - in.MaxTokens)}
	in.Shown = d.wholePins
	for _, e := range d.history.exchanges {
		in.Shown = append(in.Shown, prompt.WholeFiles(e.messages, in.Exclude.FromSeq)...)
	}
	limited, cancel := context.WithTimeout(ctx, recallTimeout)
	defer cancel()
	block, err := d.Recaller.Context(limited, d.chat.ActingAs(d.caller, owner), in)
	if err != nil {
		d.Degraded.Add(domain.DegradedMemory)
		d.Log.WarnContext(ctx, "a prompt goes without memory", "chat", d.chat.ID, "error", err)
		return ""
	}
	for _, part := range block.Degraded {
		d.Degraded.Add(string(part))
	}
	d.Budget.Pinned, d.Budget.Memory = d.Budget.Pinned+block.PinnedTokens, block.Tokens-block.PinnedTokens
	d.room -= block.Tokens
	return block.Text
}
