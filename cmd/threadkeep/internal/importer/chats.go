package importer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
	"github.com/threadkeep/threadkeep/pkg/client"
)

// idSuffix is what tells apart the chats of files that have one name.
var idSuffix = regexp.MustCompile(`-[0-9a-f]{20}$`)

// chatMetadata is the metadata of a chat that is named after its file.
type chatMetadata struct {
	// ImportedFrom is a digest of the file's path.
	ImportedFrom string `json:"importedFrom,omitempty"`
}

// storedChat is a chat that the server has.
type storedChat struct {
	chatMetadata

	externalID string
	// opening is a digest of the first batch of its file, if this run made the chat.
	opening string
	// log is nil until it is needed.
	log *storedLog
}

// storedChats finds the chat that an input belongs to, where its own ids do not say.
type storedChats struct {
	api   *client.Client
	whose client.Owner
	// byID and byStem are nil until they are needed.
	byID   map[string]*storedChat
	byStem map[string][]*storedChat
}

// stemOf is what the ids of all chats that are named alike start with. It leaves room for a suffix.
func stemOf(externalID string) string {
	return fmt.Sprintf("%.200s", idSuffix.ReplaceAllString(externalID, ""))
}

func (s *storedChats) list(ctx context.Context) error {
	if s.byID != nil {
		return nil
	}
	chats, err := client.Collect(s.api.Chats(ctx, client.ChatQuery{AgentID: s.whose.AgentID, UserID: s.whose.UserID, Limit: 200}))
	if err != nil {
		return err
	}
	s.byID, s.byStem = map[string]*storedChat{}, map[string][]*storedChat{}
	for _, chat := range chats {
		stored := &storedChat{externalID: chat.ExternalID}
		// Metadata of another shape is the caller's own, and names no file.
		_ = json.Unmarshal(chat.Metadata, &stored.chatMetadata)
		s.add(stored)
	}
	return nil
}

// add notes that a chat exists, and that what was read of it is out of date.
func (s *storedChats) add(chat *storedChat) {
	switch known := s.byID[chat.externalID]; {
	case known != nil:
		known.log = nil
	case s.byID != nil:
		stem := stemOf(chat.externalID)
		s.byID[chat.externalID], s.byStem[stem] = chat, append(s.byStem[stem], chat)
	}
}

func (s *storedChats) logOf(ctx context.Context, chat *storedChat) (_ *storedLog, err error) {
	if chat.log == nil {
		err = s.readLogs(ctx, []*storedChat{chat})
	}
	return chat.log, err
}

// readAhead reads the chats that have some external ids, many to a request.
func (s *storedChats) readAhead(ctx context.Context, externalIDs []string) error {
	// A URL of this size passes any proxy, also with every byte escaped.
	const maxChats, maxIDBytes = 100, 1500
	if len(externalIDs) == 0 {
		return nil
	}
	err := s.list(ctx)
	for len(externalIDs) > 0 && err == nil {
		var chats []*storedChat
		for size := 0; len(externalIDs) > 0 && len(chats) < maxChats && size < maxIDBytes; externalIDs = externalIDs[1:] {
			if chat := s.byID[externalIDs[0]]; chat != nil && chat.log == nil {
				chats, size = append(chats, chat), size+len(chat.externalID)
			}
		}
		if len(chats) > 0 {
			err = s.readLogs(ctx, chats)
		}
	}
	return err
}

// target is where the messages of one chat of an input go.
type target struct {
	storedChat

	// alias is a second name, by which the server knows the chat also once it is deleted.
	alias string
	// aligner is nil for a new chat.
	aligner *aligner

	// lastSeq is the one that the chat is expected to have, and headID the message that was its head when it was read.
	lastSeq int64
	headID  string
	// nearest gives, for a message's id in the input, the external id of the nearest one at or above it
	// that the chat has. It is nil for an input that never forks. latest is that of the last message.
	nearest map[string]string
	latest  string
}

// targetOf decides by a chat's first messages that have text. The source is a digest of the file's path, if there is one.
func (s *storedChats) targetOf(ctx context.Context, chat transcript.Chat, messages []transcript.Message, source string) (*target, error) {
	if err := s.list(ctx); err != nil {
		return nil, err
	}
	stored, fresh := s.byID[chat.ID], &target{storedChat: storedChat{externalID: chat.ID}}
	if chat.Unnamed {
		fresh.ImportedFrom, fresh.opening = source, openingOf(messages)
		fromSource := func(c *storedChat) bool { return c.ImportedFrom == source }
		if source != "" && !slices.ContainsFunc(s.byStem[stemOf(chat.ID)], fromSource) {
			fresh.alias = "file-" + source
		}
		var err error
		if stored, err = s.chatOfFile(ctx, fresh.storedChat, messages); err != nil {
			return nil, err
		}
		if stored == nil {
			return fresh, s.name(ctx, fresh, messages)
		}
	}
	if stored == nil {
		return fresh, nil
	}
	log, err := s.logOf(ctx, stored)
	if err != nil {
		return nil, err
	}
	return &target{
		storedChat: storedChat{externalID: stored.externalID}, alias: fresh.alias, aligner: newAligner(log, !chat.Unnamed),
		lastSeq: log.lastSeq, headID: log.headID,
	}, nil
}

func openingOf(messages []transcript.Message) string {
	parts := make([]string, len(messages))
	for i, m := range messages {
		parts[i] = fmt.Sprint(contentKey(m), m.CreatedAt.UnixMicro())
	}
	return transcript.Digest(parts...)
}

// chatOfFile returns the chat, among those of a file's name, that was made from an earlier state of that file, or nil.
func (s *storedChats) chatOfFile(ctx context.Context, file storedChat, messages []transcript.Message) (best *storedChat, _ error) {
	var own, others []*storedChat
	for _, chat := range s.byStem[stemOf(file.externalID)] {
		switch {
		case chat.opening == file.opening:
			return chat, nil
		case chat.ImportedFrom == file.ImportedFrom && file.ImportedFrom != "":
			own = append(own, chat)
		case chat.opening == "":
			others = append(others, chat)
		}
	}
	for _, candidates := range [][]*storedChat{own, others} {
		bestShare := 0.0
		for _, chat := range candidates {
			log, err := s.logOf(ctx, chat)
			if err != nil {
				return nil, err
			}
			if found := overlapOf(log, messages); found.share > bestShare && found.enough(chat.ImportedFrom, file.ImportedFrom) {
				best, bestShare = chat, found.share
			}
		}
		if best != nil {
			break
		}
	}
	return best, nil
}

// enough tells an edited file from another conversation. A file at another path needs more in common.
func (o overlap) enough(storedSource, source string) bool {
	switch {
	case o.share >= 1:
		return true
	case storedSource == "" || source == "":
		return o.share > 2.0/3 || o.resumes && o.share > 0.5
	case storedSource == source:
		return o.share >= 0.5
	default:
		return o.resumes && o.share >= 0.75
	}
}

// name gives a file's new chat an id that is free. The same file gets the same id
// again, also if it has grown or moved, so that a chat that was deleted stays so.
func (s *storedChats) name(ctx context.Context, fresh *target, messages []transcript.Message) error {
	stem := stemOf(fresh.externalID)
	for taken := s.byID[fresh.externalID]; taken != nil; taken = s.byID[fresh.externalID] {
		log, err := s.logOf(ctx, taken)
		if err != nil {
			return err
		}
		differs := ""
		if i := slices.IndexFunc(messages, func(m transcript.Message) bool { return log.byKey[contentKey(m)] == nil }); i >= 0 {
			differs = contentKey(messages[i])
		}
		fresh.externalID = stem + "-" + transcript.Digest(taken.externalID, cmp.Or(differs, fresh.opening))
	}
	return nil
}
