// Package shorten cuts a text to a number of characters.
package shorten

import "unicode/utf8"

// Start returns the first n characters.
func Start(text string, n int) string {
	for at := range text {
		if n--; n < 0 {
			return text[:at]
		}
	}
	return text
}

// WithEllipsis returns at most n characters, of which the last is an ellipsis if the text was cut.
func WithEllipsis(text string, n int) string {
	if Start(text, n) == text {
		return text
	}
	return Start(text, n-1) + "…"
}

// Ends returns n characters from the two ends, with the gap between them if the text was cut.
func Ends(text string, n int, gap string) string {
	count := utf8.RuneCountInString(text)
	if count <= n {
		return text
	}
	return Start(text, n/2) + gap + text[len(Start(text, count-n/2)):]
}
