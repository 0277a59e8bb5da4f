package msgformat

import (
	"encoding/json"
	"slices"
)

// EncodedExchange is an exchange in a library's format.
type EncodedExchange struct {
	// Messages counts the messages that it was made from, and Files the files in them.
	Messages, Files int
	Items           []json.RawMessage
}

// EncodePrompt is Encode for a request to a provider, which may leave out any of the exchanges.
// A message is written as it came only if the provider would take it so.
func EncodePrompt(format Format, messages []Message) (encoded []EncodedExchange, err error) {
	if err := format.Check("format"); err != nil {
		return nil, err
	}
	ids := callIDs{}
	for exchange := range exchanges(messages) {
		exchange = slices.Clone(exchange)
		convert, files := needsConverting(format, exchange, ids), 0
		for i, m := range exchange {
			if convert {
				exchange[i].Original = nil
			} else if m.cameAs(format) {
				exchange[i].Original = forRequest(*m.Original)
			}
			for _, part := range m.Parts {
				if isResult(part) {
					files += countFiles(resultParts(part.Result))
				}
			}
			files += countFiles(m.Parts)
		}
		encoded = append(encoded, EncodedExchange{Messages: len(exchange), Files: files, Items: encodeExchange(format, exchange, ids)})
	}
	return encoded, nil
}

func countFiles(parts []Part) (count int) {
	for _, part := range parts {
		if isFile(part) {
			count++
		}
	}
	return count
}

// needsConverting reports whether an exchange has a message that says nothing, a call whose id is taken,
// or a call and a result that are not paired. Between those two may stand only other calls and results.
func needsConverting(format Format, exchange []Message, taken callIDs) bool {
	waiting := 0
	for _, s := range link(format, exchange) {
		// An item of the Responses API may be no more than encrypted reasoning.
		if len(s.pieces) == 0 && format != OpenAIResponses || waiting > 0 && s.Role != Tool && format != OpenAIResponses && !slices.ContainsFunc(s.Parts, isResult) {
			return true
		}
		for _, p := range s.pieces {
			switch {
			case !isCall(p.Part) && !isResult(p.Part):
			case p.partner == nil, format == Anthropic && isCall(p.Part) && taken[p.ID]:
				return true
			case isCall(p.Part):
				waiting++
			default:
				waiting--
			}
		}
	}
	return false
}

// requestFields are all that a request's message may have, in the formats whose replies have more.
var requestFields = map[Format][]string{
	Anthropic: {"role", "content"},
	OpenAI:    {"role", "content", "name", "refusal", "tool_calls", "tool_call_id", "function_call", "reasoning_content", "reasoning_details"},
}

func forRequest(original Original) *Original {
	var fields map[string]json.RawMessage
	allowed, limited := requestFields[original.Format]
	if !limited || json.Unmarshal(original.JSON, &fields) != nil {
		return &original
	}
	for name, value := range fields {
		if empty := string(value) == "null" || string(value) == "[]"; !slices.Contains(allowed, name) || empty && name != "content" {
			delete(fields, name)
		}
	}
	original.JSON = encode(fields)
	return &original
}
