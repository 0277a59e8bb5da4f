package chatpages

import (
	"net/http"
	"strings"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/site"
)

func shareChat(r *site.Request) (err error) {
	if removed := r.Field("remove"); removed != "" {
		err = r.API.RemoveParticipant(r.Ctx(), r.ID(), removed)
	} else if who := strings.TrimSpace(r.Field("participant")); who == "" {
		err = site.Invalid("Give the id of the user to share the chat with.")
	} else {
		_, err = r.API.SetParticipant(r.Ctx(), r.ID(), who, client.ParticipantRole(r.Field("role")))
	}
	if err != nil {
		return err
	}
	return r.Redirect("")
}

type mentionsPage struct {
	Messages []client.Message
	More     string
}

func showMentions(r *site.Request) error {
	scope, err := r.Scope()
	if err != nil {
		return err
	}
	page, err := r.API.ListMentions(r.Ctx(), client.MentionQuery{UserID: scope.User, Cursor: r.Field("cursor")})
	if err != nil {
		return err
	}
	return r.Show("mentions", site.Layout{Title: "Mentions", Section: "mentions", Scope: scope, Main: mentionsPage{page.Items, r.NextPage("cursor", page.NextCursor)}})
}

func showSimilar(r *site.Request) error {
	page, err := r.API.SimilarChats(r.Ctx(), r.ID(), client.SimilarQuery{})
	if err != nil {
		return err
	}
	return r.Render(http.StatusOK, "similar", site.Layout{Main: page.Items})
}
