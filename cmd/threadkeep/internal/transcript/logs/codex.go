package logs

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
	"github.com/threadkeep/threadkeep/internal/msgformat"
)

// codexInjected matches what the program writes under the user's name.
var codexInjected = regexp.MustCompile(`(?s:^# AGENTS\.md instructions\b.*?(?:</INSTRUCTIONS>|$))|</?image(?: name=[^>]*)?>|` +
	`(?s:^# (?:Context from my IDE setup|Files mentioned by the user):.*?## My request for Codex:)|` +
	transcript.TaggedBlocks("environment_context", "user_instructions", "turn_aborted", "user_shell_command", "subagent_notification", "skill"))

// codex reads a rollout. That has each message twice, as an item and as an event, in either order.
type codex struct {
	session  transcript.Chat
	position int
	// unpaired holds the last message of each role, with the type of its entry, until its twin comes.
	unpaired map[transcript.Role][2]string
}

// Codex returns the reader of a file.
func Codex(name string) transcript.ReadFunc {
	return (&codex{session: transcript.Chat{ID: cmp.Or(transcript.NameWithoutExtension(name), "codex")}, unpaired: map[transcript.Role][2]string{}}).read
}

func (c *codex) read(record []byte) (found transcript.Content, err error) {
	fields := transcript.AsObject(record)
	payload, kind := transcript.AsObject(fields["payload"]), fields.Word("type")
	var (
		at     transcript.Moment
		said   transcript.Speech
		sender string
	)
	if err := json.Unmarshal(fields.First("timestamp"), &at); err != nil {
		return found, err
	}
	switch item := payload.Word("type"); {
	case kind == "session_meta":
		// A forked session repeats its parent's header after its own.
		if c.position > 0 || c.session.CreatedAt.IsZero() {
			c.session.CreatedAt, c.position = at.Time, 0
			err = json.Unmarshal(payload.First("id"), &c.session.ID)
		}
		return found, err
	case kind == "response_item" && item == "message":
		sender, err = payload.Word("role"), json.Unmarshal(payload.First("content"), &said)
	case kind == "event_msg" && (item == "user_message" || item == "agent_message"):
		sender, err = strings.TrimSuffix(item, "_message"), json.Unmarshal(payload.First("message"), &said)
	case kind == "response_item":
		step, err := msgformat.Decode(msgformat.OpenAIResponses, "payload", fields["payload"])
		if err != nil || len(step.Parts) == 0 || step.Text != "" {
			found.Skip(transcript.SkipTool)
			return found, nil
		}
		found.Chat = c.session
		err = found.Add(transcript.Message{Role: transcript.Role(step.Role), Parts: step.Parts, CreatedAt: at.Time})
		return found, err
	default:
		found.Skip(transcript.SkipOther)
		return found, nil
	}
	if err != nil {
		return found, err
	}
	role, _ := transcript.ParseRole(sender)
	text := strings.TrimSpace(said.Text)
	if role == transcript.User {
		text = strings.TrimSpace(codexInjected.ReplaceAllString(text, ""))
	}
	// An item's blocks are joined otherwise than its event's.
	words := strings.Join(strings.Fields(text), "")
	switch last := c.unpaired[role]; {
	case role != transcript.User && role != transcript.Assistant, text == "":
		found.Skip(transcript.SkipHousekeeping)
	case last[0] != kind && last[1] == words:
		delete(c.unpaired, role)
	default:
		c.position++
		c.unpaired[role], found.Chat = [2]string{kind, words}, c.session
		err = found.Add(transcript.Message{ID: transcript.DeriveID(c.position, string(role), text), Role: role, Text: text, CreatedAt: at.Time})
	}
	return found, err
}
