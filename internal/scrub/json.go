package scrub

import (
	"bytes"
	"encoding/json"
	"strings"
)

// JSON returns a compact copy of a JSON value with the credentials in its
// strings replaced. A member's name counts as its value's label. The order of
// members and the spelling of numbers are kept.
func JSON(document []byte) ([]byte, error) {
	walk := jsonWalk{in: json.NewDecoder(bytes.NewReader(document))}
	walk.in.UseNumber()
	if err := walk.value(""); err != nil {
		return nil, err
	}
	return walk.out.Bytes(), nil
}

type jsonWalk struct {
	in  *json.Decoder
	out bytes.Buffer
}

func (w *jsonWalk) value(label string) error {
	token, err := w.in.Token()
	if err != nil {
		return err
	}
	switch token := token.(type) {
	case json.Delim:
		return w.container(token, label)
	case string:
		return w.write(labelled(label, token))
	default:
		return w.write(token)
	}
}

func (w *jsonWalk) container(opening json.Delim, label string) error {
	w.out.WriteString(opening.String())
	for first := true; w.in.More(); first = false {
		if !first {
			w.out.WriteByte(',')
		}
		if opening == '{' {
			name, err := w.in.Token()
			if err != nil {
				return err
			}
			label, _ = name.(string)
			if err := w.write(Credentials(label)); err != nil {
				return err
			}
			w.out.WriteByte(':')
		}
		if err := w.value(label); err != nil {
			return err
		}
	}
	closing, err := w.in.Token()
	if delimiter, ok := closing.(json.Delim); ok {
		w.out.WriteString(delimiter.String())
	}
	return err
}

func (w *jsonWalk) write(scalar json.Token) error {
	encoder := json.NewEncoder(&w.out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(scalar); err != nil {
		return err
	}
	// Encode ends with a newline.
	w.out.Truncate(w.out.Len() - 1)
	return nil
}

// labelled scrubs a string that may be a secret only by its label, as that of "password" is.
func labelled(label, text string) string {
	text = Credentials(text)
	pair := `"` + Credentials(label) + `": "` + strings.ReplaceAll(text, `"`, `'`) + `"`
	if label != "" && Credentials(pair) != pair {
		return Redacted
	}
	return text
}
