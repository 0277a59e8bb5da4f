package chatpages

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/internal/shorten"
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/site"
)

// maxGiven bounds the memories of a reply that are looked up, and maxGivenChars the text of each.
const maxGiven, maxGivenChars = 100, 4000

// parallelLoads bounds the calls that one page makes at once.
const parallelLoads = 8

// A givenGroup is one sort of thing that a reply's model was given. Part is its colour in the bar.
type givenGroup struct {
	Heading, Part string
	Items         []given
}

// A given is one thing in a prompt, as it is stored now. Link is empty if it has gone.
type given struct {
	Label, Text, Link string
	At                time.Time
	// Changed is true if it has been edited or superseded since the reply.
	Changed bool
	pinned  bool
}

// givenTo finds the texts behind a reply's prompt. A reply keeps only their ids, so that a deletion reaches this page too.
func givenTo(r *site.Request, reply client.Message) ([]givenGroup, error) {
	var (
		loads                 errgroup.Group
		instructions, summary []given
		recalled              = make([]given, min(len(reply.Recalled), maxGiven))
	)
	loads.SetLimit(parallelLoads)
	loads.Go(func() (err error) {
		instructions, err = instructionsOf(r, reply)
		return err
	})
	if reply.Budget.Summary > 0 {
		loads.Go(func() (err error) {
			summary, err = storedBefore(r, reply, client.KindSummary, 1)
			return err
		})
	}
	for i := range recalled {
		loads.Go(func() (err error) {
			if recalled[i], err = lookUp(r, reply, reply.Recalled[i]); errors.Is(err, client.ErrNotFound) {
				recalled[i], err = given{Label: reply.Recalled[i].Kind, Text: "It has been deleted since."}, nil
			}
			return err
		})
	}
	if err := loads.Wait(); err != nil {
		return nil, err
	}
	pinned, block, searched := givenGroup{Heading: "Pinned", Part: "pinned"}, givenGroup{Heading: "Recalled", Part: "memory"}, givenGroup{Heading: "Found by its tools", Part: "tools"}
	for i, item := range recalled {
		switch via := reply.Recalled[i].Via; {
		case via == "tool":
			searched.Items = append(searched.Items, item)
		case via == "pin" || item.pinned:
			pinned.Items = append(pinned.Items, item)
		default:
			block.Items = append(block.Items, item)
		}
	}
	groups := []givenGroup{{"Instructions", "system", instructions}, pinned, block, searched, {"Summary", "summary", summary}}
	return slices.DeleteFunc(groups, func(group givenGroup) bool { return len(group.Items) == 0 }), nil
}

func lookUp(r *site.Request, reply client.Message, item client.Recalled) (given, error) {
	if item.Kind == "fact" {
		fact, err := r.API.GetFact(r.Ctx(), item.ID)
		if err == nil && item.Via == "pin" {
			fact, err = inForceAt(r, fact, reply.CreatedAt)
		}
		return given{
			Label: string(fact.Kind), Text: fact.Text, Link: site.Root + "/facts/" + fact.ID, At: fact.CreatedAt,
			Changed: fact.Status != client.FactActive, pinned: fact.Pinned,
		}, err
	}
	if item.Kind == "document" {
		return documentGiven(r, reply, item)
	}
	message, err := r.API.GetMessage(r.Ctx(), item.ChatID, item.ID)
	return fromMessage(r, message, reply), err
}

// inForceAt returns the successor to which a fact's pin had passed at some time.
func inForceAt(r *site.Request, fact client.Fact, at time.Time) (client.Fact, error) {
	// An import may have made a history a circle.
	for seen := map[string]bool{"": true}; !seen[fact.SupersededBy]; {
		seen[fact.SupersededBy] = true
		successor, err := r.API.GetFact(r.Ctx(), fact.SupersededBy)
		if err != nil || successor.CreatedAt.After(at) {
			return fact, err
		}
		fact = successor
	}
	return fact, nil
}

func documentGiven(r *site.Request, reply client.Message, item client.Recalled) (given, error) {
	document, err := r.API.GetDocument(r.Ctx(), item.ID)
	text, link := document.Text, fmt.Sprint(site.Root, "/documents/", document.ID, "?from=", item.FromLine, "&to=", item.ToLine, "&page=", item.Page, "#found")
	if pages := strings.Split(text, "\f"); item.Page > 0 && item.Page <= len(pages) {
		text = pages[item.Page-1]
	} else if lines := strings.Split(text, "\n"); item.FromLine > 0 && item.ToLine <= len(lines) {
		text = strings.Join(lines[item.FromLine-1:item.ToLine], "\n")
	}
	return given{
		Label: cmp.Or(document.Title, document.ExternalID), Text: shorten.WithEllipsis(text, maxGivenChars), Link: link,
		At: document.UpdatedAt, Changed: document.UpdatedAt.After(reply.CreatedAt),
	}, err
}

func fromMessage(r *site.Request, m, reply client.Message) given {
	return given{
		Label: cmp.Or(m.Name, string(m.Role)), Text: shorten.WithEllipsis(m.Content.Text, maxGivenChars), At: m.CreatedAt,
		Link: r.ChatAt(m.ChatID, m.Seq), Changed: m.EditedAt.After(reply.CreatedAt),
	}
}

// instructionsOf returns the agent's system prompt, and the chat's system messages among the latest before the reply.
func instructionsOf(r *site.Request, reply client.Message) ([]given, error) {
	chat, err := r.API.GetChat(r.Ctx(), reply.ChatID)
	if err != nil {
		return nil, err
	}
	agent, err := r.Agent(chat.AgentID)
	if err != nil {
		return nil, err
	}
	own := given{
		Label: "the agent's prompt", Text: cmp.Or(agent.System, "The agent has none, so the turn had its caller's or the default."),
		Link: site.Root + "/agents/" + url.PathEscape(chat.AgentID), At: agent.UpdatedAt, Changed: agent.UpdatedAt.After(reply.CreatedAt),
	}
	stored, err := storedBefore(r, reply, client.KindMessage, site.LongestPage)
	slices.Reverse(stored)
	return append([]given{own}, stored...), err
}

// storedBefore returns the system's entries among the last ones of a kind before a reply, newest first.
func storedBefore(r *site.Request, reply client.Message, kind client.MessageKind, limit int) (found []given, err error) {
	page, err := r.API.ListMessages(r.Ctx(), reply.ChatID, client.MessageQuery{Kinds: []client.MessageKind{kind}, BeforeSeq: reply.Seq, Limit: limit})
	for _, m := range page.Items {
		if m.Role == client.RoleSystem || kind == client.KindSummary {
			m.Name = string(kind)
			found = append(found, fromMessage(r, m, reply))
		}
	}
	return found, err
}
