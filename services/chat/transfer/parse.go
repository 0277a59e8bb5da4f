package transfer

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/jsonobject"
	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// maxImportedSeq leaves a chat room to grow, within what every JSON reader holds exactly.
const maxImportedSeq = 1 << 50

// recordType returns a record's type. Our own files put it first, which spares them a second decoding.
func recordType(line []byte) (string, error) {
	for _, common := range []string{domain.RecordMessage, domain.RecordChat} {
		if bytes.HasPrefix(line, []byte(`{"type":"`+common+`"`)) {
			return common, nil
		}
	}
	var record struct{ Type string }
	if err := decodeRecord(line, &record); err != nil {
		return "", err
	}
	if record.Type == "" {
		return "", apperr.Field("type", "is required; for other formats than our own, use `threadkeep import`")
	}
	return record.Type, nil
}

// decodeRecord ignores unknown fields, which a later release may have written.
func decodeRecord[T any](line []byte, record *T) error {
	err := json.Unmarshal(line, record)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return apperr.Field(mismatch.Field, "may not be a JSON %s", mismatch.Value)
	}
	if _, ok := errors.AsType[*time.ParseError](err); ok {
		return apperr.Field("createdAt", "and updatedAt must be RFC 3339 times")
	}
	if err != nil {
		return apperr.Field("body", "must hold one JSON object on each line: %v", err)
	}
	return nil
}

func checkHeader(line []byte) error {
	var header domain.MarkerRecord
	switch err := decodeRecord(line, &header); {
	case err != nil:
		return err
	case header.Format != domain.FormatName:
		return apperr.Field("format", "must be %q", domain.FormatName)
	case header.Version < 1 || header.Version > domain.FormatVersion:
		return apperr.Field("version", "is %d, and this release reads only up to %d", header.Version, domain.FormatVersion)
	}
	return nil
}

func checkSeq(field string, seq, least int64) error {
	if seq < least || seq > maxImportedSeq {
		return apperr.Field(field, "must be from %d to %d", least, int64(maxImportedSeq))
	}
	return nil
}

// checkKnown refuses a record that a second import could not recognise.
func checkKnown(id, externalID string) error {
	if id == "" && externalID == "" {
		return apperr.Field("externalId", "or id is required")
	}
	return nil
}

func checkHashes(field string, hashes ...[]byte) error {
	for _, hash := range hashes {
		if hash != nil && len(hash) != sha256.Size {
			return apperr.Field(field, "must be a SHA-256 in base64")
		}
	}
	return nil
}

func checkHandoff(s *domain.HandoffSource) error {
	switch {
	case s == nil:
		return nil
	case max(len(s.Seqs), len(s.MessageHashes)) > domain.MaxReferences:
		return apperr.Field("handoff", "must name at most %d messages", domain.MaxReferences)
	}
	return cmp.Or(checkHashes("handoff.chatHash", s.ChatHash), checkHashes("handoff.messageHashes", s.MessageHashes...))
}

func checkParticipants(r domain.ChatRecord) error {
	if len(r.Participants) > domain.MaxParticipants {
		return apperr.Field("participants", "must hold at most %d users", domain.MaxParticipants)
	}
	for i := range r.Participants {
		if err := r.Participants[i].Normalize(fmt.Sprintf("participants[%d].", i), r.UserID); err != nil {
			return err
		}
	}
	return nil
}

func parseChat(caller access.Caller, line []byte) (domain.ChatRecord, error) {
	var r domain.ChatRecord
	if err := decodeRecord(line, &r); err != nil {
		return r, err
	}
	owner, err := caller.Owner(r.AgentID, r.UserID)
	r.AgentID, r.UserID = owner.AgentID, owner.UserID
	err = cmp.Or(err,
		checkKnown(r.ID, r.ExternalID),
		checkHashes("originHash", r.OriginHash),
		checkHandoff(r.Handoff),
		checkParticipants(r),
		domain.NormalizeName("externalId", &r.ExternalID),
		domain.CheckLength("title", r.Title, domain.MaxTitleChars),
		jsonobject.Normalize("metadata", &r.Metadata),
		checkSeq("titleSeq", r.TitleSeq, 0),
		checkSeq("windowAfterSeq", r.WindowAfterSeq, 0),
		checkSeq("windowMovedSeq", r.WindowMovedSeq, 0),
		checkSeq("clearedSeq", r.ClearedSeq, 0),
		domain.NormalizeTime("createdAt", &r.CreatedAt),
		domain.NormalizeTime("updatedAt", &r.UpdatedAt),
	)
	return r, err
}

func parseEntry(kind string, line []byte) (domain.ImportedEntry, error) {
	if kind == domain.RecordDeleted {
		return parseDeleted(line)
	}
	var r domain.MessageRecord
	if err := decodeRecord(line, &r); err != nil {
		return domain.ImportedEntry{}, err
	}
	if kind == domain.RecordStored {
		m := domain.Message{ID: r.ID, ChatID: r.ChatID, Draft: domain.Draft{ExternalID: r.ExternalID}}
		return domain.ImportedEntry{Message: m, Reference: true}, checkKnown(m.ID, m.ExternalID)
	}
	if r.Content == nil {
		return domain.ImportedEntry{}, apperr.Field("content", "is required")
	}
	m := r.Message()
	m.MemoryAsked, m.OffBranch, m.SiblingSeqs = r.Memory != nil && *r.Memory, false, nil
	err := cmp.Or(
		m.Normalize(""),
		checkKnown(m.ID, m.ExternalID),
		checkHashes("originHash", r.OriginHash),
		checkSeq("seq", m.Seq, 0),
		checkSeq("revision", m.Revision, 0),
		checkSeq("replyToSeq", m.ReplyToSeq, 0),
		checkSeq("coversSeq", m.CoversSeq, 0),
	)
	return domain.ImportedEntry{Message: m, OriginHash: r.OriginHash}, err
}

func parseDeleted(line []byte) (domain.ImportedEntry, error) {
	var r domain.DeletedRecord
	switch err := decodeRecord(line, &r); {
	case err != nil:
		return domain.ImportedEntry{}, err
	case r.ID == "":
		return domain.ImportedEntry{}, apperr.Field("id", "is required")
	}
	entry := domain.ImportedEntry{Message: domain.Message{ID: r.ID, ChatID: r.ChatID, Seq: r.Seq}, Deleted: true, ExternalHash: r.ExternalHash, OriginHash: r.OriginHash}
	return entry, cmp.Or(checkHashes("externalHash", r.ExternalHash), checkHashes("originHash", r.OriginHash), checkSeq("seq", r.Seq, 1))
}
