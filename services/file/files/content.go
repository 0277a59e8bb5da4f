package files

import (
	"context"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/doctext"
	"github.com/threadkeep/threadkeep/internal/shorten"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/file/domain"
)

// readTimeout bounds reading a file for its text, the wait for a turn to do so included.
const readTimeout = 2 * time.Minute

// Contents returns those of the files that the query reaches, in any order.
func (s *Service) Contents(ctx context.Context, caller access.Caller, in domain.ContentQuery) (contents []domain.Content, err error) {
	files, err := s.store.Select(ctx, caller.Tenant, in)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		content := domain.Content{File: file}
		switch {
		case in.MaxChars == 0:
		case file.IsImage():
			content.ImageURL, err = s.imageURL(ctx, caller.Tenant, file)
		default:
			content.Text, err = s.text(ctx, caller.Tenant, file, in.MaxChars+1)
			content.Text, content.Cut = shorten.Start(content.Text, in.MaxChars), utf8.RuneCountInString(content.Text) > in.MaxChars
		}
		switch {
		case errors.Is(err, domain.ErrNotFound):
			err = nil
			continue
		case errors.Is(err, doctext.ErrNoText):
			content.NoText, err = apperr.From(err).Message, nil
		case err != nil:
			return nil, err
		}
		contents = append(contents, content)
	}
	return contents, nil
}

// Text returns all the text of a file, or fails with doctext.ErrNoText.
func (s *Service) Text(ctx context.Context, caller access.Caller, id string) (domain.Content, error) {
	file, err := s.store.Get(ctx, caller, id)
	if err != nil {
		return domain.Content{}, err
	}
	text, err := s.text(ctx, caller.Tenant, file, doctext.MaxBytes)
	return domain.Content{File: file, Text: text}, err
}

// text reads a file the first time that it is asked for, and keeps the text or the reason why there is none.
func (s *Service) text(ctx context.Context, tenant access.Tenant, file domain.File, maxChars int) (string, error) {
	if file.NoText != "" {
		return "", doctext.ErrNoText.Saying("%s", file.NoText)
	}
	switch known, err := s.store.Text(ctx, tenant, file.ID, maxChars); {
	case err != nil:
		return "", err
	case known != nil && *known != "":
		return *known, nil
	}
	// A long PDF may outlast a call between roles, whose next try then finds the text.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	content, err := s.open(ctx, tenant, file)
	if err != nil {
		return "", err
	}
	defer content.Close()
	text, err := doctext.Extract(ctx, file.Format(), content)
	if errors.Is(err, doctext.ErrNoText) || errors.Is(err, doctext.ErrTooLarge) {
		file.NoText = apperr.From(err).Message
		err = doctext.ErrNoText.Saying("%s", file.NoText)
	} else if err != nil {
		return "", err
	}
	if err := s.store.SetText(ctx, tenant, file.ID, text, file.NoText); err != nil {
		return "", err
	}
	return shorten.Start(text, maxChars), err
}
