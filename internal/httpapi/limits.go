package httpapi

import (
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/threadkeep/threadkeep/internal/apperr"
)

// writeStall is how long a client may leave a reply unread.
const writeStall = 30 * time.Second

// unreadBodyWait is how long a refusal waits for the rest of a body that nobody will read.
const unreadBodyWait = 2 * time.Second

var errOverloaded = apperr.New(apperr.Unavailable, "OVERLOADED", "The server is at its limit of open requests. Try again shortly.")

// shedLoad refuses at once what it could only queue.
func shedLoad(limit int) echo.MiddlewareFunc {
	requests, streams := make(chan struct{}, limit), make(chan struct{}, limit)
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if c.Path() == "/healthz" {
				return next(c)
			}
			open := requests
			if strings.HasSuffix(c.Path(), EventsSuffix) {
				open = streams
			}
			select {
			case open <- struct{}{}:
				defer func() { <-open }()
				return next(c)
			default:
				return errOverloaded
			}
		}
	}
}

// dropStalledWriters times the body of every request. net/http waits for the rest of one that
// no handler has read too, and lifts the deadline once a body has arrived.
func dropStalledWriters(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if c.Request().ContentLength == 0 {
			return next(c)
		}
		control := http.NewResponseController(c.Response().Writer)
		// It fails only where there is no connection to stall.
		_ = control.SetReadDeadline(time.Now().Add(BodyTimeout))
		err := next(c)
		if status := c.Response().Status; err != nil || status >= http.StatusBadRequest && status != http.StatusRequestTimeout {
			_ = control.SetReadDeadline(time.Now().Add(unreadBodyWait))
		}
		return err
	}
}

// dropStalledReaders times each write instead of the whole reply, so that a
// stream may last as long as its client keeps reading.
func dropStalledReaders(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		writer := pacedWriter{c.Response().Writer, http.NewResponseController(c.Response().Writer)}
		c.Response().Writer = writer
		// net/http writes the end of the reply after the handler returns.
		defer writer.extend()
		return next(c)
	}
}

type pacedWriter struct {
	http.ResponseWriter

	control *http.ResponseController
}

func (w pacedWriter) Write(data []byte) (int, error) {
	w.extend()
	return w.ResponseWriter.Write(data)
}

func (w pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w pacedWriter) extend() {
	// It fails only on a writer that has no connection to stall.
	_ = w.control.SetWriteDeadline(time.Now().Add(writeStall))
}
