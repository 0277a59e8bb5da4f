package chatpages

import (
	"io"
	"mime"
	"slices"
	"strconv"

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

// Shows reports whether an attachment is shown as an image.
func (entry) Shows(attachment client.Attachment) bool {
	return attachment.FileID != "" && slices.Contains(shownImages, attachment.MediaType)
}
