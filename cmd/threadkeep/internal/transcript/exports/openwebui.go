package exports

import (
	"cmp"
	"encoding/json"
	"html"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
	"github.com/threadkeep/threadkeep/internal/msgformat"
)

// openWebUIDetails matches the blocks in which Open WebUI keeps reasoning and tool calls inside a reply.
var openWebUIDetails = regexp.MustCompile(`(?s)<details\s[^>]*?type="(?:reasoning|tool_calls|code_interpreter)".*?(?:</details>\s*|$)`)

var (
	openWebUIAttribute = regexp.MustCompile(`(\w+)="([^"]*)"`)
	// openWebUIFrame matches what is not the body of such a block: its tags, its summary, and the marks of a quote.
	openWebUIFrame = regexp.MustCompile(`(?s)^<details(?:"[^"]*"|[^">])*>|<summary>.*?</summary>|</details>\s*$|(?m:^(?:>|&gt;) ?)`)
)

// openWebUIParts splits a reply at those blocks.
func openWebUIParts(reply string) (parts []transcript.Part) {
	texts := openWebUIDetails.Split(reply, -1)
	for i, block := range openWebUIDetails.FindAllString(reply, -1) {
		attributes := map[string]string{}
		for _, match := range openWebUIAttribute.FindAllStringSubmatch(openWebUIFrame.FindString(block), -1) {
			attributes[match[1]] = html.UnescapeString(match[2])
		}
		body := html.UnescapeString(strings.TrimSpace(openWebUIFrame.ReplaceAllString(block, "")))
		if parts = append(parts, transcript.Said(strings.TrimSpace(texts[i]))); attributes["type"] == "reasoning" {
			parts = append(parts, transcript.Thought(body))
			continue
		}
		name, arguments := cmp.Or(attributes["name"], attributes["type"]), transcript.Quote(body)
		if written := attributes["arguments"]; written != "" {
			arguments = msgformat.ParseArguments(written)
		}
		parts = append(parts, transcript.Call(attributes["id"], name, arguments))
		if result := cmp.Or(attributes["result"], attributes["output"]); result != "" {
			parts = append(parts, transcript.Result(attributes["id"], name, msgformat.ParseArguments(result), false))
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return append(parts, transcript.Said(strings.TrimSpace(texts[len(texts)-1])))
}

type openWebUIChat struct {
	ID        transcript.Label
	Title     string
	Timestamp transcript.Moment
	History   struct {
		CurrentID string
		Messages  map[string]openWebUIMessage
	}
	// Messages repeats the current branch, and is all that the oldest exports have.
	Messages []openWebUIMessage
}

type openWebUIMessage struct {
	ID, ParentID, Role string
	Content            transcript.Speech
	Timestamp          transcript.Moment
}

// OpenWebUI reads a chat as the database has it, or bare as in the legacy format.
func OpenWebUI(record []byte) (found transcript.Content, err error) {
	var entry struct {
		openWebUIChat

		Chat      *openWebUIChat
		UserID    transcript.Label  `json:"user_id"`
		CreatedAt transcript.Moment `json:"created_at"`
	}
	if err := json.Unmarshal(record, &entry); err != nil {
		return found, err
	}
	chat := cmp.Or(entry.Chat, &entry.openWebUIChat)
	messages, add := chat.Messages, found.AddList
	if len(chat.History.Messages) > 0 {
		messages, add = nil, found.AddTree
		for _, id := range slices.Sorted(maps.Keys(chat.History.Messages)) {
			message := chat.History.Messages[id]
			message.ID = id
			messages = append(messages, message)
		}
	}
	if len(messages) == 0 {
		return found, nil
	}
	nodes := make([]transcript.Node, len(messages))
	for i, m := range messages {
		nodes[i] = transcript.SpokenNode(m.Role, transcript.Message{ID: m.ID, Text: m.Content.Text, CreatedAt: m.Timestamp.Time}, m.ParentID)
		if nodes[i].Role == transcript.Assistant {
			nodes[i].Text = strings.TrimSpace(openWebUIDetails.ReplaceAllString(m.Content.Text, ""))
			nodes[i].Parts = openWebUIParts(m.Content.Text)
		}
	}
	first := nodes[transcript.Branch(nodes, chat.History.CurrentID)[0]]
	found.User = string(entry.UserID)
	found.Chat = transcript.Chat{
		ID:    cmp.Or(string(entry.ID), string(chat.ID), "open-webui-"+transcript.Digest(first.ID, first.Text)),
		Title: cmp.Or(entry.Title, chat.Title), CreatedAt: transcript.FirstKnown(entry.CreatedAt, chat.Timestamp),
	}
	err = add(nodes, chat.History.CurrentID)
	return found, err
}
