package modeltest

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// API names one of the wire protocols that a Server speaks.
type API string

// The wire protocols.
const (
	Chat      API = "chat"      // OpenAI's POST /v1/chat/completions
	Responses API = "responses" // OpenAI's POST /v1/responses
	Anthropic API = "anthropic" // Anthropic's POST /v1/messages
)

// Request is an accepted request, in one shape for every API.
type Request struct {
	API       API
	Model     string
	System    string
	Messages  []Message
	Tools     []string
	MaxTokens int
	// ToolsClosed is true when the request forbids calls to its tools.
	ToolsClosed bool
	// MustCall is the tool that the request forces, or "any".
	MustCall    string
	Temperature *float64
	// Format is the JSON Schema that the answer is asked to satisfy.
	Format json.RawMessage
	// Body is the request as it was sent.
	Body json.RawMessage
}

// Message is one message of a request. Role is user, assistant or tool.
type Message struct {
	Role   string
	Text   string
	Calls  []ToolCall
	CallID string
	// Images are URLs.
	Images []string
}

// ToolCall is a model's request to run a tool. Arguments need not be valid JSON.
type ToolCall struct {
	ID        string
	Name      string
	Arguments string
}

// Last returns the request's final message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// Prompt returns all the text that the model would read.
func (r Request) Prompt() string {
	texts := []string{r.System}
	for _, m := range r.Messages {
		texts = append(texts, m.Text)
	}
	return strings.Join(texts, "\n")
}

// ToolResults returns the text of each tool message, in order.
func (r Request) ToolResults() []string {
	var results []string
	for _, m := range r.Messages {
		if m.Role == "tool" {
			results = append(results, m.Text)
		}
	}
	return results
}

// Fault is a way for a stream to go wrong after its text has been sent.
type Fault int

// The faults. The zero value is a stream that ends well.
const (
	// Cut ends the stream cleanly but with no finish reason, as Ollama does.
	Cut Fault = iota + 1
	// Drop breaks the connection.
	Drop
	// Stall sends nothing more until the client leaves.
	Stall
	// ErrorEvent reports an overload inside the stream.
	ErrorEvent
)

// Reply is what the server does with one request.
type Reply struct {
	// Text is streamed a word at a time.
	Text  string
	Calls []ToolCall
	// Thinking is sent before the text. The next request of the tool loop must
	// return it, as Anthropic, OpenAI's Responses and DeepSeek demand.
	Thinking string
	// Truncated finishes the reply as having reached its output limit.
	Truncated bool
	Fault     Fault
	// Delay is the pause before each word.
	Delay time.Duration
	// Hold, if set, keeps the stream open after the text until it is closed.
	Hold <-chan struct{}

	// Status, if set, makes the reply an HTTP error with the fields below.
	Status       int
	ErrorType    string
	ErrorMessage string
	RetryAfter   string
}

// Say is a reply of plain text.
func Say(text string) Reply { return Reply{Text: text} }

// Call is a reply that calls one tool.
func Call(name, arguments string) Reply {
	return Reply{Calls: []ToolCall{{Name: name, Arguments: arguments}}}
}

// Fail is an HTTP error.
func Fail(status int) Reply { return Reply{Status: status, ErrorMessage: http.StatusText(status)} }

// Responder chooses the reply to a request. It is called concurrently.
type Responder func(Request) Reply

// Script answers with each reply in turn, and then repeats the last.
func Script(replies ...Reply) Responder {
	var served atomic.Int64
	return func(Request) Reply {
		return replies[min(int(served.Add(1)), len(replies))-1]
	}
}

// SearchThenQuote is a model that calls memory_search with query and then
// answers with the tool's result.
func SearchThenQuote(query string) Responder {
	arguments := encode(object{"query": query})
	return func(r Request) Reply {
		if last := r.Last(); last.Role == "tool" {
			return Say(last.Text)
		}
		return Call("memory_search", arguments)
	}
}
