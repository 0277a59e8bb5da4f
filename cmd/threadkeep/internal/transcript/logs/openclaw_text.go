package logs

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// What OpenClaw's gateway and its plugins add to a user's message. Left in, recalled memories would be indexed again.
var (
	injectedBlocks = regexp.MustCompile(strings.Join([]string{
		// A marked header, or an older unmarked one, and its fenced block.
		"(?m)^.*(?:⟦openclaw:ctx⟧|\\(untrusted[^)\n]*\\):)[ \t]*\r?\n\\s*```(?s:.*?)\n```[ \t]*(?:\r?\n|$)",
		"^(?:.*⟦openclaw:ctx⟧\\s*|Context:\\s*|Untrusted context.*:\\s*)?<active_memory_plugin>(?s:.*?)</active_memory_plugin>",
		// A marked header and its paragraph.
		"^.*⟦openclaw:ctx⟧[ \t]*(?:\r?\n[ \t]*\\S.*)*",
		// A memory plugin's block, on lines of its own.
		`^<[\w-]*(?:memories|memory[_-]context|recall)[\w-]*(?:\s[^>]*)?>(?s:.*?)</[\w-]*(?:memories|memory[_-]context|recall)[\w-]*>`,
		// An event has a time. Its further lines have only the prefix.
		`^System(?: \(untrusted\))?: \[[^\]\n]*\d[^\]\n]*\].*(?:\r?\nSystem(?: \(untrusted\))?:.*)*`,
	}, "|"))
	injectedTime  = regexp.MustCompile(`^\[[A-Z][a-z]{2} \d{4}-\d{2}-\d{2} \d{2}:\d{2}[^\]\n]*\] *`)
	heartbeatPoll = regexp.MustCompile(`^(?:\[OpenClaw heartbeat poll\]|(?:HEARTBEAT_OK|NO_REPLY)\.?$|Read HEARTBEAT\.md\b(?s:.*)HEARTBEAT_OK)`)
)

// What the model adds to a reply, for the gateway.
var (
	replyTag     = regexp.MustCompile(`(?i)\[\[\s*(?:reply_to_current|reply_to\s*:[^\]\n]*|audio_as_voice)\s*\]\] *`)
	heartbeatOK  = regexp.MustCompile(`^` + markup + `HEARTBEAT_OK\b` + markup + `|` + markup + `\b_*HEARTBEAT_OK[.!]*` + markup + `[.!]*$`)
	silentEnding = regexp.MustCompile(`(?:^|\n|[.!?]\s)` + markup + `NO_REPLY\.?` + markup + `$`)
)

const (
	markup = "(?:[\\s*_`~]|</?\\w+>)*"
	// heartbeatChars is how much else a reply may say and still only acknowledge a heartbeat.
	heartbeatChars = 300
)

// typedInOpenClaw returns what the user wrote, and nothing for a heartbeat's poll.
func typedInOpenClaw(text string) string {
	// The time may stand before the blocks or after them.
	text = injectedTime.ReplaceAllString(text, "")
	if without := injectedBlocks.ReplaceAllString(text, ""); without != text {
		text = injectedTime.ReplaceAllString(strings.TrimSpace(without), "")
	}
	if heartbeatPoll.MatchString(strings.TrimSpace(text)) {
		return ""
	}
	return text
}

// deliveredByOpenClaw returns what the gateway would have shown of a reply.
func deliveredByOpenClaw(text string) string {
	shown := strings.TrimSpace(replyTag.ReplaceAllString(text, ""))
	if at := silentEnding.FindStringIndex(shown); at != nil {
		// The match may start with the last sentence's own stop.
		shown = strings.TrimSpace(shown[:at[0]] + strings.Trim(shown[at[0]:at[0]+1], "N*_`~<"))
	}
	if rest := heartbeatOK.ReplaceAllString(shown, ""); rest != shown {
		if shown = rest; utf8.RuneCountInString(rest) <= heartbeatChars {
			return ""
		}
	}
	if shown == strings.TrimSpace(text) {
		return text
	}
	return shown
}
