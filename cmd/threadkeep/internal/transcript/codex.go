package transcript

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
)

// codexInjected matches what the program writes under the user's name.
var codexInjected = regexp.MustCompile(`(?s:^# AGENTS\.md instructions\b.*?(?:</INSTRUCTIONS>|$))|</?image(?: name=[^>]*)?>|` +
	`(?s:^# (?:Context from my IDE setup|Files mentioned by the user):.*?## My request for Codex:)|` +
	taggedBlocks("environment_context", "user_instructions", "turn_aborted", "user_shell_command", "subagent_notification", "skill"))

// codex reads a rollout. That has each message twice, as an item and as an event, in either order.
type codex struct {
	session  Chat
	position int
	// unpaired holds the last message of each role, with the type of its entry, until its twin comes.
	unpaired map[Role][2]string
}

func newCodex(name string) *codex {
	return &codex{session: Chat{ID: cmp.Or(nameWithoutExtension(name), "codex")}, unpaired: map[Role][2]string{}}
}

func (c *codex) read(record []byte) (found content, err error) {
	fields := asObject(record)
	payload, kind := asObject(fields["payload"]), fields.word("type")
	var (
		at     moment
		said   speech
		sender string
	)
	if err := json.Unmarshal(fields.first("timestamp"), &at); err != nil {
		return found, err
	}
	switch item := payload.word("type"); {
	case kind == "session_meta":
		// A forked session repeats its parent's header after its own.
		if c.position > 0 || c.session.CreatedAt.IsZero() {
			c.session.CreatedAt, c.position = at.Time, 0
			err = json.Unmarshal(payload.first("id"), &c.session.ID)
		}
		return found, err
	case kind == "response_item" && item == "message":
		sender, err = payload.word("role"), json.Unmarshal(payload.first("content"), &said)
	case kind == "event_msg" && (item == "user_message" || item == "agent_message"):
		sender, err = strings.TrimSuffix(item, "_message"), json.Unmarshal(payload.first("message"), &said)
	case kind == "response_item":
		found.skip(SkipTool)
		return found, nil
	default:
		found.skip(SkipOther)
		return found, nil
	}
	if err != nil {
		return found, err
	}
	role, _ := parseRole(sender)
	text := strings.TrimSpace(said.text)
	if role == User {
		text = strings.TrimSpace(codexInjected.ReplaceAllString(text, ""))
	}
	// An item's blocks are joined otherwise than its event's.
	words := strings.Join(strings.Fields(text), "")
	switch last := c.unpaired[role]; {
	case role != User && role != Assistant, text == "":
		found.skip(SkipHousekeeping)
	case last[0] != kind && last[1] == words:
		delete(c.unpaired, role)
	default:
		c.position++
		c.unpaired[role], found.chat = [2]string{kind, words}, c.session
		err = found.add(Message{ID: derivedID(c.position, string(role), text), Role: role, Text: text, CreatedAt: at.Time})
	}
	return found, err
}
