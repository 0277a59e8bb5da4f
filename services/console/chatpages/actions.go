package chatpages

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/site"
)

func renameChat(r *site.Request) error {
	if _, err := r.API.UpdateChat(r.Ctx(), r.ID(), client.ChatPatch{Title: new(strings.TrimSpace(r.Field("title")))}); err != nil {
		return err
	}
	return r.Redirect("")
}

func deleteChat(r *site.Request) error {
	chat, err := r.API.GetChat(r.Ctx(), r.ID())
	if err != nil {
		return err
	}
	if err := r.API.DeleteChat(r.Ctx(), chat.ID); err != nil {
		return err
	}
	return r.Redirect(r.ScopeOf(chat).Link(""))
}

// handoffTarget returns the agent that a chat is handed to.
func handoffTarget(r *site.Request, chat client.Chat) (string, error) {
	record, err := r.Agent(chat.AgentID)
	return cmp.Or(record.HandoffTo, r.HandoffAgent), err
}

func handOffChat(r *site.Request) error {
	chat, err := r.API.GetChat(r.Ctx(), r.ID())
	if err != nil {
		return err
	}
	target, err := handoffTarget(r, chat)
	if err != nil {
		return err
	}
	handoff, err := r.API.HandOff(r.Ctx(), r.ID(), target)
	if err != nil {
		return err
	}
	if r.Identity.AgentID != "" && r.Identity.AgentID != target {
		return r.Redirect(site.ChatLink(r.ID()) + "?notice=handed-off")
	}
	return r.Redirect(site.ChatLink(handoff.TargetChatID))
}

func consolidateChat(r *site.Request) error {
	chat, err := r.API.GetChat(r.Ctx(), r.ID())
	if err != nil {
		return err
	}
	if !chat.Memory {
		return site.Invalid("Memory is off for this chat, so no facts are taken from it.")
	}
	started, err := r.API.StartConsolidation(r.Ctx(), client.NewConsolidation{ChatID: chat.ID})
	if err != nil {
		return err
	}
	return r.Redirect(r.Back("reading", started.ID))
}

// readingNotice says how far the consolidation that the address names has come.
func readingNotice(r *site.Request) (notice string, working bool, err error) {
	if r.Field("reading") == "" {
		return "", false, nil
	}
	reading, err := r.API.Consolidation(r.Ctx(), r.Field("reading"))
	switch {
	case errors.Is(err, client.ErrNotFound):
		return "", false, nil
	case reading.Status == "failed":
		return "The chat could not be read for facts. " + reading.Failure, false, nil
	case reading.Status == "done":
		return fmt.Sprintf("The chat has been read. New facts under Memory: %d.", reading.Facts), false, nil
	case err != nil:
		return "", false, err
	}
	// A model that is down is tried again for a while, and the visitor need not wait for that.
	if status, err := r.API.MemoryStatus(r.Ctx(), client.Owner{}); err == nil && status.LastFailedExtraction != nil && status.LastFailedExtraction.ChatID == r.ID() {
		return "The chat could not be read for facts, and is tried again. " + status.LastFailedExtraction.Failure, true, nil
	}
	return "The agent is reading this chat for facts…", true, nil
}

func switchBranch(r *site.Request) error {
	if _, err := r.API.UpdateChat(r.Ctx(), r.ID(), client.ChatPatch{HeadSeq: new(r.Seq("head"))}); err != nil {
		return err
	}
	return r.Redirect("")
}

// rateReply removes the rating if it is given none.
func rateReply(r *site.Request) (err error) {
	if rating := client.Rating(r.Field("rating")); rating == "" {
		err = r.API.DeleteFeedback(r.Ctx(), r.ID(), r.Field("message"))
	} else {
		_, err = r.API.SetFeedback(r.Ctx(), r.ID(), r.Field("message"), client.Feedback{Rating: rating})
	}
	if err != nil {
		return err
	}
	return r.Redirect("")
}
