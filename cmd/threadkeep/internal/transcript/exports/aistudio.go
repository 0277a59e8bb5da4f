package exports

import (
	"encoding/json"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

// aiStudio reads a prompt that Google AI Studio saved to Drive. Only the file's name tells which chat it is.
type aiStudio struct{ name string }

// AIStudio returns the reader of a file.
func AIStudio(name string) transcript.ReadFunc {
	return aiStudio{transcript.NameWithoutExtension(name)}.read
}

func (a aiStudio) read(record []byte) (found transcript.Content, err error) {
	type chunk struct {
		Role, Text string
		Parts      transcript.Speech
		IsThought  bool
		CreateTime transcript.Moment
	}
	var prompt struct {
		SystemInstruction chunk
		ChunkedPrompt     struct{ Chunks []chunk }
	}
	if err := json.Unmarshal(record, &prompt); err != nil {
		return found, err
	}
	var nodes []transcript.Node
	if system := transcript.Paragraphs([]string{prompt.SystemInstruction.Text, prompt.SystemInstruction.Parts.Text}); system != "" {
		nodes = append(nodes, transcript.Node{Message: transcript.Message{Role: transcript.System, Text: system}})
	}
	for _, c := range prompt.ChunkedPrompt.Chunks {
		// The parts repeat the text, in the pieces in which it was streamed.
		n := transcript.SpokenNode(c.Role, transcript.Message{Text: c.Text, CreatedAt: c.CreateTime.Time}, "")
		if n.Text == "" {
			n.Text = c.Parts.Joined
		}
		if c.IsThought {
			n.Text, n.Parts = "", []transcript.Part{transcript.Thought(n.Text)}
		}
		if found.Chat.CreatedAt.IsZero() {
			found.Chat.CreatedAt = n.CreatedAt
		}
		nodes = append(nodes, n)
	}
	found.Chat.ID, found.Chat.Title, found.Chat.Unnamed = a.name, a.name, true
	if a.name == "" {
		found.Chat.ID = "ai-studio"
	}
	err = found.AddList(nodes, "")
	return found, err
}
