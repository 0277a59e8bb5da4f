package transcript

import "encoding/json"

// aiStudio reads a prompt that Google AI Studio saved to Drive. Only the file's name tells which chat it is.
type aiStudio struct{ name string }

func newAIStudio(name string) aiStudio { return aiStudio{nameWithoutExtension(name)} }

func (a aiStudio) read(record []byte) (found content, err error) {
	type chunk struct {
		Role, Text string
		Parts      speech
		IsThought  bool
		CreateTime moment
	}
	var prompt struct {
		SystemInstruction chunk
		ChunkedPrompt     struct{ Chunks []chunk }
	}
	if err := json.Unmarshal(record, &prompt); err != nil {
		return found, err
	}
	var nodes []node
	if system := paragraphs([]string{prompt.SystemInstruction.Text, prompt.SystemInstruction.Parts.text}); system != "" {
		nodes = append(nodes, node{Message: Message{Role: System, Text: system}})
	}
	for _, c := range prompt.ChunkedPrompt.Chunks {
		// The parts repeat the text, in the pieces in which it was streamed.
		n := spokenNode(c.Role, Message{Text: c.Text, CreatedAt: c.CreateTime.Time}, "")
		if n.Text == "" {
			n.Text = c.Parts.joined
		}
		if c.IsThought {
			n.skip = SkipTool
		}
		if found.chat.CreatedAt.IsZero() {
			found.chat.CreatedAt = n.CreatedAt
		}
		nodes = append(nodes, n)
	}
	found.chat.ID, found.chat.Title, found.chat.Unnamed = a.name, a.name, true
	if a.name == "" {
		found.chat.ID = "ai-studio"
	}
	err = found.addList(nodes, "")
	return found, err
}
