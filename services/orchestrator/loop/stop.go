package loop

import "strings"

// stopper ends a reply at the first of some texts. Not every provider can be asked to do that.
type stopper struct {
	stops []string
	// held may be the start of a stop.
	held    string
	stopped bool
}

// add takes the next piece of the reply, and returns what can be shown by now.
func (s *stopper) add(piece string) string {
	if s.stopped {
		return ""
	}
	text := s.held + piece
	end := len(text)
	for _, stop := range s.stops {
		if at := strings.Index(text, stop); at >= 0 && at < end {
			end, s.stopped = at, true
		}
	}
	if s.held = ""; s.stopped {
		return text[:end]
	}
	for _, stop := range s.stops {
		for at := max(len(text)-len(stop)+1, 0); at < end; at++ {
			if strings.HasPrefix(stop, text[at:]) {
				end = at
			}
		}
	}
	s.held = text[end:]
	return text[:end]
}

// cutAtStop returns a whole reply up to its first stop, and reports whether it had one.
func cutAtStop(text string, stops []string) (string, bool) {
	s := stopper{stops: stops}
	text = s.add(text)
	return text + s.held, s.stopped
}
