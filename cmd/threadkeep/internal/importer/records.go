package importer

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
	"github.com/threadkeep/threadkeep/internal/msgformat"
)

// Other formats reach the API as records of version 2 of the export format.
const (
	headerLine = `{"type":"header","format":"threadkeep","version":2}` + "\n"
	endLine    = `{"type":"end"}` + "\n"

	storedMessageType = "storedMessage"
)

type owner struct {
	AgentID string `json:"agentId"`
	UserID  string `json:"userId,omitempty"`
}

type chatRecord struct {
	Type string `json:"type"`
	owner
	ID         string       `json:"id,omitempty"`
	ExternalID string       `json:"externalId"`
	Metadata   chatMetadata `json:"metadata,omitzero"`
	Title      string       `json:"title,omitempty"`
	Memory     bool         `json:"memory"`
	HeadSeq    *int64       `json:"headSeq,omitempty"`
	CreatedAt  time.Time    `json:"createdAt,omitzero"`
}

type messageRecord struct {
	Type       string          `json:"type"`
	ID         string          `json:"id,omitempty"`
	ExternalID string          `json:"externalId,omitempty"`
	Role       transcript.Role `json:"role,omitempty"`
	Name       string          `json:"name,omitempty"`
	ParentSeq  *int64          `json:"parentSeq,omitempty"`
	Content    contentRecord   `json:"content,omitzero"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	CreatedAt  time.Time       `json:"createdAt,omitzero"`
}

type contentRecord struct {
	Text     string              `json:"text"`
	Parts    []msgformat.Part    `json:"parts,omitempty"`
	Original *msgformat.Original `json:"original,omitempty"`
}

type factRecord struct {
	Type string `json:"type"`
	owner
	Kind      string          `json:"kind"`
	Key       string          `json:"key"`
	Text      string          `json:"text"`
	Details   json.RawMessage `json:"details,omitempty"`
	CreatedAt time.Time       `json:"createdAt,omitzero"`
}

func toChatRecord(whose owner, chat transcript.Chat, to *target, headSeq *int64) chatRecord {
	return chatRecord{
		Type: "chat", owner: whose, ID: cmp.Or(chat.Alias, to.alias), ExternalID: to.externalID, Metadata: to.chatMetadata,
		Title: chat.Title, Memory: !chat.NoMemory, HeadSeq: headSeq, CreatedAt: chat.CreatedAt,
	}
}

func toMessageRecord(m transcript.Message, externalID string) messageRecord {
	return messageRecord{
		Type: "message", ExternalID: externalID, Role: m.Role, Name: m.Name,
		Content: contentRecord{m.Text, m.Parts, m.Original}, Metadata: m.Metadata, CreatedAt: m.CreatedAt,
	}
}

func toFactRecord(whose owner, fact transcript.Fact) factRecord {
	record := factRecord{Type: "fact", owner: whose, Kind: "fact", Key: fact.Key, Text: fact.Text, Details: fact.Details, CreatedAt: fact.CreatedAt}
	if fact.Decision {
		record.Kind = "decision"
	}
	return record
}
