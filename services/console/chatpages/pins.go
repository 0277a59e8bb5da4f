package chatpages

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/shorten"
	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/site"
)

const pinExcerptChars = 160

type pinsPage struct {
	Pins    []shownPin
	Address string
	Writes  bool
}

type shownPin struct {
	given

	ID string
}

// showPins lists also the pins that no other page has a button for: facts, messages off the branch, and what has been deleted.
func showPins(r *site.Request) error {
	opened, err := openChat(r)
	if err != nil {
		return err
	}
	page := pinsPage{Address: r.In.URL.RequestURI(), Writes: opened.Writes}
	nextReply := client.Message{CreatedAt: time.Now()}
	for _, id := range opened.Chat.Pins {
		kind, _, _ := strings.Cut(id, "-")
		pin, err := lookUp(r, nextReply, client.Recalled{Kind: kind, ID: id, ChatID: r.ID(), Via: "pin"})
		if errors.Is(err, client.ErrNotFound) {
			pin = given{Text: "A " + kind + " that has been deleted, or that this key cannot read."}
		} else if err != nil {
			return err
		}
		pin.Text = shorten.WithEllipsis(pin.Text, pinExcerptChars)
		page.Pins = append(page.Pins, shownPin{pin, id})
	}
	return r.Render(http.StatusOK, "pins", site.Layout{Main: page})
}

func changePin(r *site.Request) error {
	chat, err := r.API.GetChat(r.Ctx(), r.ID())
	if err != nil {
		return err
	}
	pins := slices.DeleteFunc(append([]string{}, chat.Pins...), func(id string) bool { return id == r.Field("unpin") })
	if id := r.Field("pin"); id != "" {
		pins = append(pins, id)
	}
	_, err = r.API.UpdateChat(r.Ctx(), chat.ID, client.ChatPatch{Pins: pins})
	if refusal, ok := errors.AsType[*client.Error](err); ok && strings.HasPrefix(refusal.Detail, "pins[") {
		_, why, _ := strings.Cut(refusal.Detail, " ")
		return site.Invalid("What you pin " + why + ".")
	} else if err != nil {
		return err
	}
	return r.Redirect("")
}
