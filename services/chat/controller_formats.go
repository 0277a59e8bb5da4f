package chat

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/httpapi"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/dtos"
)

// formattedPath serves append and list in another library's format. So does messagesPath, if its query names one.
const formattedPath = chatPath + "/formatted-messages"

func (c *Controller) appendFormatted(ctx context.Context, in *dtos.AppendFormatted) (*httpapi.Body[dtos.AppendedMessages], error) {
	caller := access.CallerFrom(ctx)
	request, err := in.ToDomain(caller.UserID == "")
	if err != nil {
		return nil, err
	}
	if err := c.chats.RefuseListed(ctx, caller, request); err != nil {
		return nil, inCallersTerms(err)
	}
	appended, err := c.chats.Submit(ctx, caller, request)
	return httpapi.Reply(dtos.FromAppended(appended)), inCallersTerms(err)
}

func (c *Controller) listFormatted(ctx context.Context, in *dtos.ListFormatted) (*httpapi.Body[httpapi.Page[dtos.FormattedMessage]], error) {
	query, err := in.ToDomain()
	if err != nil {
		return nil, err
	}
	page, err := c.chats.ListExchanges(ctx, access.CallerFrom(ctx), query)
	if err != nil {
		return nil, err
	}
	items, err := in.Page(query, page)
	return httpapi.Reply(items), err
}

var storedField = regexp.MustCompile(`^(messages\[\d+\])\.(content|externalId|parentSeq)`)

// inCallersTerms renames a field of the stored message, which the library's message does not have.
func inCallersTerms(err error) error {
	refusal, ok := errors.AsType[*apperr.Error](err)
	if !ok {
		return err
	}
	match := storedField.FindStringSubmatch(refusal.Field)
	if match == nil {
		return err
	}
	renamed := *refusal
	renamed.Field = map[string]string{"content": match[1], "externalId": match[1] + ".id", "parentSeq": "parentSeq"}[match[2]]
	if match[2] != "content" {
		renamed.Message = strings.Replace(refusal.Message, refusal.Field, renamed.Field, 1)
	}
	return &renamed
}
