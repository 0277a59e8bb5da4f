package reader

import (
	"bufio"
	"bytes"
	"encoding/json"
	"regexp"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript/exports"
	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript/logs"
)

// format reads the records of one file, and may remember earlier ones.
type format struct {
	read transcript.ReadFunc
	// wholeChats is true if no record depends on another.
	wholeChats bool
}

// detect chooses by a record's shape. It returns no format, and no error, for an entry of a log
// that does not tell whose log it is.
func detect(name string, record []byte) (format, error) {
	if err := json.Unmarshal(record, new(json.RawMessage)); err != nil {
		return format{}, transcript.Explain(err)
	}
	fields := transcript.AsObject(record)
	kind, firstMessage := fields.Word("type"), transcript.AsObject(fields["messages"])
	switch {
	case fields.Has("mapping") && (fields.Has("insertedat") || deepSeekFragments.Match(fields["mapping"])):
		return format{exports.DeepSeek, true}, nil
	case fields.Has("mapping"):
		return format{exports.ChatGPT, true}, nil
	case fields.Has("chatmessages"):
		return format{exports.Claude, true}, nil
	case fields.Has("conversation") && fields.Has("responses"):
		return format{exports.Grok, true}, nil
	case fields.Has("chunkedprompt"):
		return format{exports.AIStudio(name), true}, nil
	case transcript.AsObject(fields["history"]).Has("messages"), transcript.AsObject(fields["chat"]).Has("history", "messages"):
		return format{exports.OpenWebUI, true}, nil
	case fields.Has("messagestree"), firstMessage.Has("iscreatedbyuser"), fields.Has("conversationid") && fields.Has("endpoint"):
		return format{exports.LibreChat, true}, nil
	case fields.Has("conversations"):
		return format{logs.ShareGPT(), true}, nil
	case fields.Word("schema") == logs.DecisionSchema:
		return format{logs.Decisions, true}, nil
	case fields.Has("role"):
		return format{read: logs.Plain(name)}, nil
	case firstMessage.Has("parts") && fields.Has("id", "chatid"):
		return format{logs.AISDK, true}, nil
	case fields.Has("messages"), transcript.AsObject(fields["input"]).Has("messages"), transcript.AsObject(fields["body"]).Has("messages"):
		return format{logs.OpenAI(), true}, nil
	case kind != "" && fields.Has("payload"):
		return format{read: logs.Codex(name)}, nil
	case kind != "" && fields.Has("parentuuid", "leafuuid", "sessionid", "snapshot") && kind != "session" && kind != "message":
		return format{read: logs.ClaudeCode(name)}, nil
	case kind == "session", kind == "message" && fields.Has("message"), kind != "" && fields.Has("parentid"):
		return format{read: logs.OpenClaw(name)}, nil
	case kind != "" && !conversational.Match(record):
		return format{}, nil
	case conversational.Match(record):
		return format{}, ErrUnknownConversation
	default:
		return format{}, ErrUnknownFormat
	}
}

var (
	deepSeekFragments = regexp.MustCompile(`[{,]\s*"fragments"\s*:\s*\[`)
	conversational    = regexp.MustCompile(`(?i)[{,]\s*"(role|sender|speaker|from|messages|prompt|mes)"\s*:`)
)

// isExport looks at the first line without consuming it.
func isExport(text *bufio.Reader) bool {
	var header struct{ Type, Format string }
	err := json.NewDecoder(bytes.NewReader(peek(text, 4096))).Decode(&header)
	return err == nil && header.Type == "header" && header.Format == "threadkeep"
}
