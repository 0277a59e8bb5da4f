package transcript

import (
	"bufio"
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// format reads the records of one file, and may remember earlier ones.
type format struct {
	read func(record []byte) (content, error)
	// wholeChats is true if no record depends on another.
	wholeChats bool
}

// object is a JSON object whose names are in lower case and without separators, so that createdAt
// and created_at are one.
type object map[string]json.RawMessage

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// asObject returns the fields of an object, or of the first one in a list. Anything else has none.
func asObject(raw json.RawMessage) object {
	var written map[string]json.RawMessage
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if bytes.HasPrefix(raw, []byte("[")) {
		_, _ = decoder.Token()
	}
	_ = decoder.Decode(&written)
	fields := make(object, len(written))
	for name, value := range written {
		// Of two spellings, the same one wins in every run.
		if name = separators.Replace(strings.ToLower(name)); bytes.Compare(value, fields[name]) > 0 || string(fields[name]) == "null" {
			fields[name] = value
		}
	}
	return fields
}

func (o object) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return o[name] != nil })
}

// first returns the first of the fields that has a value, or JSON's null.
func (o object) first(names ...string) json.RawMessage {
	for _, name := range names {
		if value := o[name]; value != nil && string(value) != "null" && string(value) != `""` {
			return value
		}
	}
	return json.RawMessage("null")
}

// word returns a string field in lower case, and nothing for another type.
func (o object) word(name string) (word string) {
	_ = json.Unmarshal(o[name], &word)
	return strings.ToLower(strings.TrimSpace(word))
}

// detect chooses by a record's shape. It returns no format, and no error, for an entry of a log
// that does not tell whose log it is.
func detect(name string, record []byte) (format, error) {
	if err := json.Unmarshal(record, new(json.RawMessage)); err != nil {
		return format{}, explain(err)
	}
	fields := asObject(record)
	kind, firstMessage := fields.word("type"), asObject(fields["messages"])
	switch {
	case fields.has("mapping") && (fields.has("insertedat") || deepSeekFragments.Match(fields["mapping"])):
		return format{readDeepSeek, true}, nil
	case fields.has("mapping"):
		return format{readChatGPT, true}, nil
	case fields.has("chatmessages"):
		return format{readClaude, true}, nil
	case fields.has("conversation") && fields.has("responses"):
		return format{readGrok, true}, nil
	case fields.has("chunkedprompt"):
		return format{newAIStudio(name).read, true}, nil
	case asObject(fields["history"]).has("messages"), asObject(fields["chat"]).has("history", "messages"):
		return format{readOpenWebUI, true}, nil
	case fields.has("messagestree"), firstMessage.has("iscreatedbyuser"), fields.has("conversationid") && fields.has("endpoint"):
		return format{readLibreChat, true}, nil
	case fields.has("conversations"):
		return format{new(numberedChats).readShareGPT, true}, nil
	case fields.word("schema") == decisionSchema:
		return format{readDecisions, true}, nil
	case fields.has("role"):
		return format{read: newPlain(name).read}, nil
	case firstMessage.has("parts") && fields.has("id", "chatid"):
		return format{readAISDK, true}, nil
	case fields.has("messages"), asObject(fields["input"]).has("messages"), asObject(fields["body"]).has("messages"):
		return format{new(numberedChats).readOpenAI, true}, nil
	case kind != "" && fields.has("payload"):
		return format{read: newCodex(name).read}, nil
	case kind != "" && fields.has("parentuuid", "leafuuid", "sessionid", "snapshot") && kind != "session" && kind != "message":
		return format{read: newClaudeCode(name).read}, nil
	case kind == "session", kind == "message" && fields.has("message"), kind != "" && fields.has("parentid"):
		return format{read: newOpenClaw(name).read}, nil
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
