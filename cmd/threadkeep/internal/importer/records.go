package importer

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
	"github.com/threadkeep/threadkeep/pkg/client"
)

// Other formats reach the API as records of version 1 of the export format.
const (
	headerLine = `{"type":"header","format":"threadkeep","version":1}` + "\n"
	endLine    = `{"type":"end"}` + "\n"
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
	CreatedAt  time.Time    `json:"createdAt,omitzero"`
}

type messageRecord struct {
	Type       string          `json:"type"`
	ExternalID string          `json:"externalId"`
	Role       transcript.Role `json:"role"`
	Name       string          `json:"name,omitempty"`
	Content    client.Content  `json:"content"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	CreatedAt  time.Time       `json:"createdAt,omitzero"`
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

func toChatRecord(whose owner, chat transcript.Chat, to *target) chatRecord {
	return chatRecord{
		Type: "chat", owner: whose, ID: cmp.Or(chat.Alias, to.alias), ExternalID: to.externalID, Metadata: to.chatMetadata,
		Title: chat.Title, Memory: !chat.NoMemory, CreatedAt: chat.CreatedAt,
	}
}

func toMessageRecord(m transcript.Message) messageRecord {
	return messageRecord{
		Type: "message", ExternalID: m.ID, Role: m.Role, Name: m.Name, Content: client.Text(m.Text), Metadata: m.Metadata, CreatedAt: m.CreatedAt,
	}
}

func toFactRecord(whose owner, fact transcript.Fact) factRecord {
	record := factRecord{Type: "fact", owner: whose, Kind: "fact", Key: fact.Key, Text: fact.Text, Details: fact.Details, CreatedAt: fact.CreatedAt}
	if fact.Decision {
		record.Kind = "decision"
	}
	return record
}
