package client

import (
	"bytes"
	"context"
	"io"
	"mime/multipart"
	"strings"
	"time"
)

// A File is an upload. It lives as long as a message or a document holds it, or for a day if none does.
type File struct {
	ID        string `json:"id"`
	AgentID   string `json:"agentId"`
	UserID    string `json:"userId"`
	Name      string `json:"name"`
	MediaType string `json:"mediaType"`
	Size      int64  `json:"size"`
	SHA256    string `json:"sha256"`
	// NoText says why the file has no text, once a turn, a document or the index has looked for some.
	NoText    string    `json:"noText,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
}

// Attachment returns the file as a message holds it.
func (f File) Attachment() Attachment {
	return Attachment{FileID: f.ID, Name: f.Name, MediaType: f.MediaType}
}

// UploadFile streams a file to the server, which tells its media type from its bytes.
func (c *Client) UploadFile(ctx context.Context, whose Owner, name string, content io.Reader) (File, error) {
	var head bytes.Buffer
	form := multipart.NewWriter(&head)
	// Writing to a buffer cannot fail.
	for field, values := range whose.query().values() {
		_ = form.WriteField(field, values[0])
	}
	_, _ = form.CreateFormFile("file", name)
	r := post("/v1/files", io.MultiReader(&head, content, strings.NewReader("\r\n--"+form.Boundary()+"--\r\n")))
	r.contentType = form.FormDataContentType()
	return call[File](ctx, c, r)
}

// GetFile returns what is known of a file.
func (c *Client) GetFile(ctx context.Context, id string) (File, error) {
	return call[File](ctx, c, get("/v1/files/{}", nil, id))
}

// DownloadFile returns a file's bytes, which the caller must close.
func (c *Client) DownloadFile(ctx context.Context, id string) (io.ReadCloser, error) {
	return c.open(ctx, get("/v1/files/{}/content", nil, id))
}

// DeleteFile deletes a file, whatever holds it.
func (c *Client) DeleteFile(ctx context.Context, id string) error {
	return c.exec(ctx, remove("/v1/files/{}", id))
}
