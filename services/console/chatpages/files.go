package chatpages

import (
	"cmp"
	"errors"
	"io"
	"mime"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/services/console/site"
)

// shownImages are the types that a page may show. None can hold a script, as an SVG can.
var shownImages = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

func uploadFile(r *site.Request) error {
	file, err := r.API.UploadFile(r.Ctx(), client.Owner{AgentID: r.Field("agent"), UserID: r.Field("user")}, r.Field("name"), r.Upload())
	if err == nil {
		site.SendLine(r, file)
	}
	return err
}

// serveFile shows an image, and has the browser save anything else.
func serveFile(r *site.Request) error {
	file, err := r.API.GetFile(r.Ctx(), r.ID())
	if err != nil {
		return err
	}
	content, err := r.API.DownloadFile(r.Ctx(), file.ID)
	if err != nil {
		return err
	}
	defer content.Close()
	mediaType, disposition := "application/octet-stream", "attachment"
	if slices.Contains(shownImages, file.MediaType) {
		mediaType, disposition = file.MediaType, "inline"
	}
	header := r.Out.Header()
	header.Set("Content-Type", mediaType)
	header.Set("Content-Length", strconv.FormatInt(file.Size, 10))
	header.Set("Content-Disposition", mime.FormatMediaType(disposition, map[string]string{"filename": file.Name}))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	_, _ = io.Copy(r.Out, content) // The browser notices a reply that is shorter than its length.
	return nil
}

func attachmentsOf(r *site.Request) (attachments []client.Attachment, err error) {
	for _, id := range r.In.Form["file"] {
		file, err := r.API.GetFile(r.Ctx(), id)
		if err != nil {
			return nil, err
		}
		attachments = append(attachments, file.Attachment())
	}
	return attachments, nil
}

// stillStored leaves out the attachments whose files have been deleted, since a new message cannot hold those.
func stillStored(r *site.Request, attachments []client.Attachment) (stored []client.Attachment, err error) {
	for _, attachment := range attachments {
		if attachment.FileID != "" {
			if _, err := r.API.GetFile(r.Ctx(), attachment.FileID); errors.Is(err, client.ErrNotFound) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		stored = append(stored, attachment)
	}
	return stored, nil
}

// describeAttachments gives a name and a type to the files that were attached by their ids alone.
func describeAttachments(r *site.Request, messages []client.Message) error {
	var loads errgroup.Group
	loads.SetLimit(parallelLoads)
	for _, message := range messages {
		for i, attachment := range message.Content.Attachments {
			if attachment.FileID == "" || attachment.Name != "" && attachment.MediaType != "" {
				continue
			}
			loads.Go(func() error {
				file, err := r.API.GetFile(r.Ctx(), attachment.FileID)
				if errors.Is(err, client.ErrNotFound) {
					file.Name, err = "A deleted file", nil
				}
				described := &message.Content.Attachments[i]
				described.Name, described.MediaType = cmp.Or(attachment.Name, file.Name), file.MediaType
				return err
			})
		}
	}
	return loads.Wait()
}

// Shows reports whether an attachment is shown as an image.
func (entry) Shows(attachment client.Attachment) bool {
	return attachment.FileID != "" && slices.Contains(shownImages, attachment.MediaType)
}
