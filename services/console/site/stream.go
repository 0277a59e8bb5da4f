package site

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"
)

// readTimeout is how long an upload may pause.
const readTimeout = 30 * time.Second

// Upload returns the body of a request that is a file. Each read has a time limit, and the whole has none.
func (r *Request) Upload() io.Reader { return upload{r} }

type upload struct{ *Request }

func (u upload) Read(into []byte) (int, error) {
	// A deadline fails only where there is no connection to stall.
	control := http.NewResponseController(u.Out)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout))
	n, err := u.upload.Read(into)
	if errors.Is(err, io.EOF) {
		_ = control.SetReadDeadline(time.Time{})
	}
	return n, err
}

// SendLine adds a value to a reply of JSON lines. It ignores failure: a visitor who has left cancels the request.
func SendLine[T any](r *Request, value T) {
	r.Out.Header().Set("Content-Type", "application/x-ndjson")
	r.Out.Header().Set("X-Accel-Buffering", "no")
	_ = json.NewEncoder(r.Out).Encode(value)
	_ = http.NewResponseController(r.Out).Flush()
}
