package rank

// Signal names one kind of evidence that a search can be told to ignore.
type Signal string

// The signals. Rerank is applied after this package, and only where it is set up.
const (
	Keyword    Signal = "keyword"
	Vector     Signal = "vector"
	Neighbours Signal = "neighbours"
	WholeChat  Signal = "chat"
	Speaker    Signal = "speaker"
	Date       Signal = "date"
	Form       Signal = "form"
	Diversity  Signal = "diversity"
	Rerank     Signal = "rerank"
)

// Signals lists every signal.
func Signals() []Signal {
	return []Signal{Keyword, Vector, Neighbours, WholeChat, Speaker, Date, Form, Diversity, Rerank}
}
