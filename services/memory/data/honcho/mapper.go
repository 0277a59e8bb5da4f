package honcho

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	access "github.com/threadkeep/threadkeep/services/access/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

const (
	// generationTag marks our workspaces, so that they can be found without the ledger.
	generationTag = "threadkeep_generation"
	// partBytes bounds a part. It is the passage that a hit shows, and far below Honcho's limit.
	partBytes = 1500
)

// label is the metadata of a part: its item, and all that a search filters on.
type label struct {
	Item   string      `json:"item"`
	Source string      `json:"source"`
	Kind   domain.Kind `json:"kind"`
	// Agent and User are keys. ByAgent and ByUser are what the wider scopes match.
	Agent      string `json:"agent"`
	User       string `json:"user"`
	ByAgent    string `json:"byAgent"`
	ByUser     string `json:"byUser"`
	Seq        int64  `json:"seq"`
	Role       string `json:"role,omitempty"`
	Name       string `json:"name,omitempty"`
	ExternalID string `json:"externalId,omitempty"`
	// Metadata is the item's own, as text, since Honcho limits the depth and the keys of an object.
	Metadata string `json:"metadata,omitempty"`
	// Part numbers the parts of an item, and Split is true if it has several.
	Part  string `json:"part"`
	Split bool   `json:"split,omitempty"`
}

// keyOf stands for an id of any script in the few characters that Honcho allows.
func keyOf(id string) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:16])
}

func keysOf(tags []domain.Tag) []string {
	keys := make([]string, len(tags))
	for i, tag := range tags {
		keys[i] = keyOf(string(tag))
	}
	return keys
}

// nobody is the key of the side on which a bank is shared.
var nobody = keyOf("")

func workspaceOf(tenant access.Tenant, generation domain.Generation) string {
	return "threadkeep-" + keyOf(generation.ID+"/"+string(tenant))
}

// toMessages returns an item's parts, and none for a blank item. The peer is only
// a role, because Honcho cannot delete a peer when its user is erased.
func toMessages(source domain.Source, item domain.Item) []message {
	parts := split(item.Text)
	about := label{
		Item: item.ID, Source: source.ID, Kind: item.Kind, Agent: keyOf(source.AgentID), User: keyOf(source.UserID),
		Seq: item.Seq, Role: item.Role, Name: item.Name, ExternalID: item.ExternalID, Split: len(parts) > 1, Metadata: string(item.Metadata),
	}
	// A bank that one user shares between agents is outside every agent's scope, and the reverse.
	if source.AgentID != "" || source.UserID == "" {
		about.ByAgent = about.Agent
	}
	if source.UserID != "" || source.AgentID == "" {
		about.ByUser = about.User
	}
	messages := make([]message, len(parts))
	for i, part := range parts {
		about.Part = strconv.Itoa(i)
		messages[i] = message{
			Peer: cmp.Or(item.Role, string(item.Kind)), Content: part, Metadata: about,
			CreatedAt: item.CreatedAt.UTC().Truncate(time.Microsecond),
		}
	}
	return messages
}

func toHit(part message) domain.Hit {
	about := part.Metadata
	item := domain.Item{Kind: about.Kind, ID: about.Item, Text: part.Content, CreatedAt: part.CreatedAt.UTC()}
	if about.Metadata != "" {
		item.Metadata = []byte(about.Metadata)
	}
	if about.Kind != domain.KindFact && about.Kind != domain.KindDocument {
		item.ChatID, item.Seq, item.ExternalID, item.Role, item.Name = about.Source, about.Seq, about.ExternalID, about.Role, about.Name
	}
	return domain.Hit{Item: item, Truncated: about.Split, Relevance: 1}
}

// split cuts text into parts that are not blank, at the ends of lines or words where it can.
func split(text string) (parts []string) {
	for text != "" {
		end := len(text)
		if end > partBytes {
			end = cutPoint(text)
		}
		if strings.TrimSpace(text[:end]) != "" {
			parts = append(parts, text[:end])
		}
		text = text[end:]
	}
	return parts
}

func cutPoint(text string) int {
	end := partBytes
	for !utf8.RuneStart(text[end]) && end > partBytes-utf8.UTFMax {
		end--
	}
	for _, at := range []int{strings.LastIndexByte(text[:end], '\n'), strings.LastIndexFunc(text[:end], unicode.IsSpace)} {
		if at > partBytes/2 {
			return at
		}
	}
	return end
}
