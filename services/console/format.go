package console

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// formatCount writes an integer of any width with separators: 12,480.
func formatCount(n any) string { return message.NewPrinter(language.English).Sprint(n) }

func plural(n any, noun string) string {
	count := formatCount(n)
	if count != "1" {
		noun += "s"
	}
	return count + " " + noun
}

func formatSeconds(seconds float64) string {
	switch d := time.Duration(seconds * float64(time.Second)); {
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", seconds)
	case d < time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	default:
		return fmt.Sprintf("%.1f h", d.Hours())
	}
}

// words makes an enum value readable: "tool_limit" is "tool limit".
func words(value any) string { return strings.ReplaceAll(fmt.Sprint(value), "_", " ") }

// markdownSigns only clutter an excerpt, which is not rendered.
var markdownSigns = regexp.MustCompile("(?m)```\\w*|`|\\*\\*|^#+ ")

func preview(text string) string { return markdownSigns.ReplaceAllString(text, "") }
