package faults_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// gate stands before an outside service, and can make it hang or fail.
type gate struct {
	url     string
	next    http.Handler
	trouble atomic.Pointer[trouble]
}

// trouble is one spell of hanging or failing.
type trouble struct {
	hangs  bool
	over   chan struct{}
	caught atomic.Int64
}

func newGate(t *testing.T, next http.Handler) *gate {
	t.Helper()
	g := &gate{next: next}
	server := httptest.NewServer(g)
	t.Cleanup(func() {
		g.mend()
		server.Close()
	})
	g.url = server.URL
	return g
}

// proxyTo keeps the Host header, which an S3 request has signed.
func proxyTo(t *testing.T, target string) http.Handler {
	t.Helper()
	parsed, err := url.Parse(target)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(parsed)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return proxy
}

func (g *gate) disturb(hangs bool) *trouble {
	spell := &trouble{hangs: hangs, over: make(chan struct{})}
	g.trouble.Store(spell)
	return spell
}

func (g *gate) mend() {
	if spell := g.trouble.Swap(nil); spell != nil {
		close(spell.over)
	}
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	spell := g.trouble.Load()
	if spell == nil {
		g.next.ServeHTTP(w, r)
		return
	}
	// The server notices a client leaving only once the body has been read.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	spell.caught.Add(1)
	if !spell.hangs {
		http.Error(w, "out of order", http.StatusInternalServerError)
		return
	}
	select {
	case <-r.Context().Done():
	case <-spell.over:
		// A late answer is harder on the caller than none: the world has moved on meanwhile.
		r.Body = io.NopCloser(bytes.NewReader(body))
		g.next.ServeHTTP(w, r)
	}
}
