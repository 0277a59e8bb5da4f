package turn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/threadkeep/threadkeep/internal/apperr"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	agent "github.com/threadkeep/threadkeep/services/agent/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/domain"
	"github.com/threadkeep/threadkeep/services/orchestrator/prompt"
	"github.com/threadkeep/threadkeep/services/orchestrator/toolrouting"
)

// lookUp reads the agent's record, and at the same time the chat if the request names one. It stores nothing.
func (r *run) lookUp(ctx context.Context) (err error) {
	in := r.in
	query := agent.SetupQuery{ChatID: in.ChatID}
	if in.ChatID == "" {
		query.Owner, _ = r.caller.Owner(in.AgentID, in.UserID) // It has been validated.
		r.agent, err = r.Agents.Setup(ctx, r.tenantCaller, query)
		return err
	}
	// Whoever names a user speaks as that user, with that user's right to the chat.
	speaker := r.caller
	speaker.UserID, speaker.Trusted = cmp.Or(r.caller.UserID, in.UserID), !r.caller.Restricted()
	query.Owner.UserID = speaker.UserID
	var setupErr error
	var reading sync.WaitGroup
	reading.Go(func() { r.agent, setupErr = r.Agents.Setup(ctx, r.tenantCaller, query) })
	r.chat, err = r.Chats.GetChat(ctx, speaker, chat.ChatRef{ChatID: in.ChatID})
	reading.Wait()
	named := access.Owner{AgentID: r.chat.AgentID, UserID: cmp.Or(speaker.UserID, r.chat.UserID)}
	if err == nil && !(access.Filter{AgentID: in.AgentID, UserID: in.UserID}).Matches(named) {
		return chat.ErrChatNotFound.Saying("This agent and user have no such chat.")
	}
	if r.chat.Shared {
		r.asked.AuthorID = named.UserID
	}
	return cmp.Or(err, r.chat.Permit(chat.Write), setupErr)
}

// speaker returns the chat's agent, and the user for whom this request runs.
func (r *run) speaker() access.Owner {
	return access.Owner{AgentID: r.chat.AgentID, UserID: cmp.Or(r.caller.UserID, r.in.UserID, r.chat.UserID)}
}

// configure chooses the turn's models and tools, from its own fields and its agent's record.
func (r *run) configure(ctx context.Context) (err error) {
	r.settings = r.in.Over(domain.DefaultsOf(r.agent.Definition))
	if r.chain, err = r.Models.TurnChain(r.settings.Model, r.settings.MaxOutputTokens); err != nil {
		return err
	}
	if _, err := (prompt.Sources{System: r.settings.System, Asked: r.question()}).Fit(r.chain[0], 0); err != nil {
		tooLong := *apperr.From(err)
		tooLong.Field = "message"
		return &tooLong
	}
	outside, err := r.Outside.Tools(ctx, r.caller.Tenant, r.settings.MCPServers)
	if err != nil {
		return err
	}
	if len(outside.Unavailable) > 0 {
		r.degraded.Add(domain.DegradedMCP)
	}
	r.toolbox = r.Toolbox.With(outside.Tools).Only(r.agent.Definition.Tools)
	if r.in.Transcript != nil {
		r.toolbox = r.toolbox.Only(r.toolsForTranscript())
	}
	tools := r.toolbox.Specs()
	for i, own := range r.settings.Tools {
		if own.Name == toolrouting.Load || own.Name == toolrouting.Call || slices.ContainsFunc(tools, func(tool domain.ToolSpec) bool { return tool.Name == own.Name }) {
			return apperr.Field(fmt.Sprintf("tools[%d].name", i), "is the name of another tool of this turn")
		}
		tools = append(tools, own)
	}
	return checkChoice(r.settings.ToolChoice, tools)
}

func checkChoice(choice domain.ToolChoice, tools []domain.ToolSpec) error {
	if choice.Forced() && !slices.ContainsFunc(tools, func(tool domain.ToolSpec) bool { return choice.Name == "" || tool.Name == choice.Name }) {
		return apperr.Field("toolChoice", "asks for a tool that this turn does not have")
	}
	return nil
}

// openChat opens the chat of a request that names none. With mayCreate unset, it leaves the chat zero unless the request's external id has one.
func (r *run) openChat(ctx context.Context, mayCreate bool) error {
	in, noMemory := r.in, false
	if in.Transcript != nil {
		in.ExternalID, noMemory = in.Transcript.ChatExternalID, in.Transcript.NoMemory
	}
	switch {
	case in.ChatID != "":
	case mayCreate:
		opened, err := r.Chats.CreateChat(ctx, r.caller, chat.NewChat{AgentID: in.AgentID, UserID: in.UserID, ExternalID: in.ExternalID, NoMemory: noMemory})
		r.chat = opened.Chat
		return err
	case in.ExternalID != "":
		owner, _ := r.caller.Owner(in.AgentID, in.UserID) // It has been validated.
		page, err := r.Chats.ListChats(ctx, r.caller, chat.ChatQuery{AgentID: owner.AgentID, UserID: owner.UserID, ExternalID: in.ExternalID, Limit: 1})
		if len(page.Chats) > 0 {
			r.chat = page.Chats[0]
		}
		return err
	}
	return nil
}
