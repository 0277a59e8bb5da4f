package chats

import (
	"context"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// TraceLinks makes the URLs that open traces in Langfuse.
type TraceLinks struct {
	store    domain.ITraceProjectGateway
	langfuse string
	project  atomic.Pointer[string]
}

// NewTraceLinks takes the address at which browsers reach Langfuse, or "" if there is none.
func NewTraceLinks(store domain.ITraceProjectGateway, langfuseURL string) *TraceLinks {
	return &TraceLinks{store: store, langfuse: strings.TrimRight(langfuseURL, "/")}
}

// SetTraceProject records the project for every replica.
func (l *TraceLinks) SetTraceProject(ctx context.Context, id string) error {
	l.project.Store(&id)
	return l.store.SetTraceProject(ctx, id)
}

// Refresh reads the project that another replica may have recorded.
func (l *TraceLinks) Refresh(ctx context.Context) error {
	if l.langfuse == "" {
		return nil
	}
	id, err := l.store.TraceProject(ctx)
	if id != "" {
		l.project.Store(&id)
	}
	return err
}

// url returns "" while there is no Langfuse, or its project is not known.
func (l *TraceLinks) url(traceID string) string {
	project := l.project.Load()
	if project == nil || l.langfuse == "" {
		return ""
	}
	return l.langfuse + "/project/" + url.PathEscape(*project) + "/traces/" + url.PathEscape(traceID)
}
