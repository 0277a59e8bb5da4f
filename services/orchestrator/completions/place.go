package completions

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/entityid"
	agent "github.com/threadkeep/threadkeep/services/agent/domain"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
)

const (
	// A history is compared with a chat's newest tailRows, and in a named chat that does not end so, with deepRows.
	tailRows = 24
	deepRows = 1000
	// maxCandidates bounds the chats that the index offers.
	maxCandidates = 8
	// latestChats are tried after those. They may have been written through other routes, which leave no endings.
	latestChats = 2
	// retryWindow is longer than OpenAI's libraries wait for an answer.
	retryWindow = 11 * time.Minute
)

// placement is where a request belongs. The zero value is a new chat.
type placement struct {
	tree  tree
	match match
	// turnID is set for a retry, to the external id of the turn that it repeats.
	turnID string
	// stopping is true if a chat would fit but for a turn whose reply the client has stopped reading.
	stopping bool
	// fork is set for a new chat whose history starts as another chat does.
	fork *fork
}

// fork is where a history parts from a chat that it was not named for.
type fork struct {
	// shared counts the messages that the two have in common.
	shared int
	// forgotten is true if memory does not hold the last of those, and noMemory if it holds nothing of that chat.
	forgotten, noMemory bool
}

func (r *request) read(ctx context.Context, chatID string, rows int) (tree, bool, error) {
	page, err := r.Messages.ListMessages(ctx, r.tenantCaller, chat.MessageQuery{ChatID: chatID, Kinds: chat.AllKinds(), AllBranches: true, Limit: rows})
	if err != nil {
		return tree{}, false, err
	}
	return newTree(page), page.More, nil
}

// placeInNamed compares the history with the chat that the request names.
func (r *request) placeInNamed(ctx context.Context) (p placement, err error) {
	chatID, err := r.findNamed(ctx)
	if err != nil || chatID == "" {
		return p, err
	}
	for _, rows := range []int{tailRows, deepRows} {
		var more bool
		if p.tree, more, err = r.read(ctx, chatID, rows); err != nil {
			return p, err
		}
		if p.match = p.tree.anywhere(r.history); !more || p.match.whole && p.match.atHead || p.match.length == enough {
			break
		}
	}
	p.turnID = r.retriedTurn(p)
	return p, nil
}

// findNamed returns the id of the chat that the request names, or "" for an external id that has none yet.
func (r *request) findNamed(ctx context.Context) (string, error) {
	if _, isID := entityid.Entity("chat").Parse(r.in.Chat); isID {
		found, err := r.Chats.GetChat(ctx, r.caller, chat.ChatRef{ChatID: r.in.Chat})
		return found.ID, err
	}
	page, err := r.Chats.ListChats(ctx, r.caller, chat.ChatQuery{AgentID: r.owner.AgentID, UserID: r.owner.UserID, ExternalID: r.in.Chat, Limit: 1})
	if err != nil || len(page.Chats) == 0 {
		return "", err
	}
	return page.Chats[0].ID, nil
}

// guess looks for the chat whose current branch ends as the history does.
func (r *request) guess(ctx context.Context) (best placement, err error) {
	var tried []string
	var otherwise placement
	for source, candidates := range []func(context.Context) ([]string, error){r.byEnding, r.latest} {
		ids, err := candidates(ctx)
		if err != nil {
			return best, err
		}
		for _, id := range ids {
			if slices.Contains(tried, id) {
				continue
			}
			tried = append(tried, id)
			p, err := r.try(ctx, id)
			if err != nil || p.match.whole {
				return p, err
			}
			// A chat whose messages have all been deleted has only its ending in the index to be known by.
			if byEnding := source == 0; byEnding && p.tree.emptied() && !otherwise.tree.emptied() {
				otherwise.tree = p.tree
			}
			otherwise.stopping, otherwise.fork = otherwise.stopping || p.stopping, cmp.Or(otherwise.fork, p.fork)
			if p.match.beats(best.match) {
				best = p
			}
		}
	}
	if best.match.length == 0 {
		return otherwise, nil
	}
	return best, nil
}

// byEnding asks the index for the chats that ended where the history may have been when it was last sent.
func (r *request) byEnding(ctx context.Context) ([]string, error) {
	const recentLengths = 6
	all, replied := len(r.history), r.transcript.LastOf(chat.RoleAssistant)+1
	lengths := []int{replied, all, replied - 1}
	if r.in.Retry {
		lengths[0], lengths[1] = all, replied
	}
	for length := all - 1; length >= all-recentLengths; length-- {
		if !slices.Contains(lengths, length) {
			lengths = append(lengths, length)
		}
	}
	return r.Endings.ChatsByEnding(ctx, r.tenantCaller, agent.EndingQuery{Owner: r.owner, Digests: endings(r.owner, r.history, lengths...), Limit: maxCandidates})
}

func (r *request) latest(ctx context.Context) (ids []string, err error) {
	page, err := r.Chats.ListChats(ctx, r.caller, chat.ChatQuery{AgentID: r.owner.AgentID, UserID: r.owner.UserID, Limit: latestChats})
	for _, found := range page.Chats {
		if !found.Archived() {
			ids = append(ids, found.ID)
		}
	}
	return ids, err
}

// try returns the request's place in a chat that it may belong to, or the zero value.
func (r *request) try(ctx context.Context, chatID string) (placement, error) {
	t, _, err := r.read(ctx, chatID, tailRows)
	if errors.Is(err, chat.ErrChatNotFound) {
		return placement{}, nil
	}
	if err != nil || t.chat.Owner() != r.owner || t.chat.DeletedByUser || t.chat.Shared {
		return placement{}, err
	}
	repeat := placement{tree: t, match: t.compare(r.history, t.lastAsked(), len(r.history))}
	if repeat.turnID = r.retriedTurn(repeat); repeat.turnID != "" {
		repeat.match.whole = true
		return repeat, nil
	}
	switch m := t.ending(r.history); {
	case t.emptied():
		return placement{tree: t}, nil
	case m.length == 0:
		return placement{fork: r.forkFrom(t)}, nil
	case t.chat.ActiveTurn != nil:
		// The client has a reply to that turn, which the chat either has already or is about to.
		stopping := m.known < len(r.history) && (r.history[m.known].role == chat.RoleAssistant || r.history[m.known-1].role == chat.RoleAssistant)
		return placement{stopping: stopping, fork: r.forkFrom(t)}, nil
	default:
		return placement{tree: t, match: m}, nil
	}
}

func (r *request) forkFrom(t tree) *fork {
	m := t.anywhere(r.history)
	if !m.whole || m.score < 2*same || t.nodes[m.last].message.OffBranch {
		return nil
	}
	return &fork{shared: m.known, forgotten: !t.chat.Recalls(t.nodes[m.last].message), noMemory: !t.chat.Memory}
}

// retriedTurn returns the external id of the turn that an earlier attempt of this very request began, or "".
func (r *request) retriedTurn(p placement) string {
	t := p.tree
	if !r.in.Retry || p.match.length == 0 || p.match.known < len(r.history) || p.match.last != t.lastAsked() {
		return ""
	}
	if running := t.chat.ActiveTurn; running != nil {
		if strings.HasPrefix(running.ExternalID, r.turnPrefix()) {
			return running.ExternalID
		}
		return ""
	}
	// A regenerated reply has its turn's id. Otherwise the question has it.
	for _, m := range []chat.Message{t.nodes[t.head].message, t.nodes[p.match.last].message} {
		if strings.HasPrefix(m.ExternalID, r.turnPrefix()) && time.Since(m.CreatedAt) < retryWindow {
			return m.ExternalID
		}
	}
	return ""
}
