package reader_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript/reader"
)

// recorder writes down what it is sent, one line for each thing.
type recorder struct {
	// said, chats and ids are of the text of the current branch.
	said    []string
	chats   []transcript.Chat
	ids     []string
	skipped map[transcript.Reason]int
	export  string
	// outline has every message, with its parts and its place in the tree.
	outline []string
}

func (r *recorder) Message(_ int, chat transcript.Chat, m transcript.Message) error {
	if r.outline = append(r.outline, outline(m)); m.OffBranch || !m.HasText() {
		return nil
	}
	r.chats, r.ids = append(r.chats, chat), append(r.ids, chat.ID+"/"+m.ID)
	r.said = append(r.said, strings.Join(strings.Fields(fmt.Sprint(when(m.CreatedAt), " ", m.Role, " ", m.Name, " ", string(m.Metadata))), " ")+": "+m.Text)
	return nil
}

func (r *recorder) Fact(_ int, f transcript.Fact) error {
	r.said = append(r.said, fmt.Sprintf("%s decision=%t [%s] %s %s", when(f.CreatedAt), f.Decision, f.Key, f.Text, f.Details))
	return nil
}

func (r *recorder) Export(export io.Reader) error {
	content, err := io.ReadAll(export)
	r.export = string(content)
	return err
}

func (r *recorder) Skip(reason transcript.Reason) { r.skipped[reason]++ }

func when(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Format("2006-01-02T15:04:05.999999")
}

func read(name, content string) (*recorder, error) {
	sink := &recorder{skipped: map[transcript.Reason]int{}}
	return sink, reader.Read(name, iotest.OneByteReader(strings.NewReader(content)), sink)
}

func mustRead(t *testing.T, name, content string) *recorder {
	t.Helper()
	sink, err := read(name, content)
	require.NoError(t, err)
	return sink
}

func fixture(t testing.TB, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", "basic", name))
	require.NoError(t, err)
	return string(content)
}

type skips = map[transcript.Reason]int

var formats = map[string]struct {
	said    []string
	skipped skips
}{
	"plain.jsonl": {[]string{
		`2026-02-25T10:00:00 user Ines {"channel":"sms"}: Book the café in Tromsø for 数据 day.`,
		"2026-02-25T10:01:00 assistant: Booked for ten.",
		"2026-02-25T10:02:00 user: ok",
		"2026-02-25T10:02:00 user: ok",
		"2026-02-26T10:00:00 user: And the ferry?",
	}, skips{}},
	"openclaw.jsonl": {[]string{
		"2026-03-01T08:00:02 user: Is the greenhouse warm?",
		"2026-03-01T08:00:05 assistant: It is 19 degrees.\n\nThe vents are shut.",
		"2026-03-01T09:00:00 user: Context: I am away all week.",
	}, skips{transcript.SkipOther: 2, transcript.SkipHousekeeping: 1}},
	"chatgpt.json": {[]string{
		"2026-02-25T06:13:22 user: How long does this rise?\n\nIn winter.",
		"2026-02-25T06:13:21.5 assistant: Twelve hours in Porto.",
		"2026-02-25T06:15:00 user: Pick one.",
		"2026-02-25T06:15:02 assistant: Spelt.",
		"user: Round",
		"assistant: and round",
	}, skips{transcript.SkipHidden: 1}},
	"claude.json": {[]string{
		"2026-03-02T09:00:01 user: Summarise this.\n\n[Attached: lease.txt]\nRent is 900.",
		"2026-03-02T09:00:03 assistant: Here it is.\n\n# Rent: 900",
		"2026-03-03T09:00:00 user: Only the old field.",
	}, skips{}},
	"openai.jsonl": {[]string{
		"system: Be exact.", "user ines: Tide at noon?", "assistant: 2.1 metres.", "user: Hello", "assistant: Good day.", "user: Hello", "user: Hello",
	}, skips{transcript.SkipEmpty: 1}},
	"decisions.json": {[]string{
		`2026-03-04T00:00:00 decision=true [queue] Job queue: Use Valkey. ` +
			`{"created":"2026-03-01","files":["ops/queue.md"],"open_questions":["Who pages?"],"status":"approved","updated":"2026-03-04"}`,
		` decision=true [logo] Logo: Keep the knot. {"state":"closed","status":"Done"}`,
		`2026-03-04T12:00:00 decision=false [ops/queue.md] ops/queue.md: Holds the retry table. `,
	}, skips{}},
}

func TestEachFormatGivesItsConversationInOrder(t *testing.T) {
	t.Parallel()
	for name, want := range formats {
		got := mustRead(t, name, fixture(t, name))
		require.Equal(t, want.said, got.said, name)
		require.Equal(t, want.skipped, got.skipped, name)

		distinct := map[string]bool{}
		for _, id := range got.ids {
			distinct[id] = true
		}
		require.Len(t, distinct, len(got.ids), name)
	}
}

func TestChatsKeepTheirIDsTitlesAndMemoryFlag(t *testing.T) {
	t.Parallel()
	chats := mustRead(t, "", fixture(t, "chatgpt.json")).chats
	require.Equal(t, transcript.Chat{ID: "g-1", Title: "Sourdough", Whole: true, CreatedAt: time.UnixMilli(1772000000250).UTC()}, chats[0])
	require.Equal(t, transcript.Chat{ID: "g-2", NoMemory: true, Whole: true, CreatedAt: time.Unix(1772000100, 0).UTC()}, chats[2])

	chats = mustRead(t, "conv_1.2.JSONL.gz", fixture(t, "plain.jsonl")).chats
	require.Equal(t, []string{"conv_1.2", "travel"}, []string{chats[0].ID, chats[4].ID})

	one, other := mustRead(t, "", `{"role":"user","content":"a"}`), mustRead(t, "", `{"role":"user","content":"b"}`)
	require.NotEqual(t, one.chats[0].ID, other.chats[0].ID, "two conversations from standard input")
}

// Earlier imports are recognised by these ids, so they must never change.
func TestDerivedIDsAreTheSameInEveryRelease(t *testing.T) {
	t.Parallel()
	const said = `{"role":"user","content":"Hello"}`
	require.Equal(t, []string{"notes/1-37aa350ef63d5bdfd4b6"}, mustRead(t, "notes.jsonl", said).ids)
	require.Equal(t, []string{"transcript-84a95d9845d3e0dfb77d/1-37aa350ef63d5bdfd4b6"}, mustRead(t, "", said).ids)
	require.Equal(t, []string{"openai-1-a5e371aff79a9854c76f/1"}, mustRead(t, "any.jsonl", `{"messages":[`+said+`]}`).ids)
}

func compress[W io.WriteCloser](t *testing.T, text string, open func(io.Writer) W) string {
	var packed bytes.Buffer
	writer := open(&packed)
	_, err := io.WriteString(writer, text)
	require.NoError(t, errors.Join(err, writer.Close()))
	return packed.String()
}

func TestFilesAsPeopleSaveThemReadTheSame(t *testing.T) {
	t.Parallel()
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
		return func(text string) string {
			encoded, err := unicode.UTF16(order, mark).NewEncoder().String(text)
			require.NoError(t, err)
			return encoded
		}
	}
	for variant, change := range map[string]func(string) string{
		"byte-order mark": func(s string) string { return "\ufeff" + s },
		"CRLF":            strings.NewReplacer("\n", "\r\n").Replace,
		"CR":              strings.NewReplacer("\n", "\r").Replace,
		"blank lines":     func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", "\n \t\n") },
		"no last newline": strings.TrimSpace,
		"UTF-16LE":        utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":        utf16(unicode.BigEndian, unicode.UseBOM),
		"comments": func(s string) string {
			return "// Saved by hand\n# twice\n" + strings.ReplaceAll(s, `"role"`, `/* it's "who" */ "role"`)
		},
		"NaN and commas": strings.NewReplacer(`"role"`, `"loss":[NaN, -Infinity, ], "more":{"a":1,}, "role"`).Replace,
		"capital roles":  strings.NewReplacer(`"user"`, `"User"`, `"assistant"`, `" ASSISTANT"`, `"human"`, `"Human"`).Replace,
		"padded types":   strings.NewReplacer(`"type":"message"`, `"type":" Message "`).Replace,
		"seconds":        func(s string) string { return regexp.MustCompile(`("timestamp":\d{10})000`).ReplaceAllString(s, "$1") },
		"ISO dates": strings.NewReplacer("1772013600000", `"2026-02-25T11:00:00+01:00"`,
			"1772013660000", `"2026-02-25 10:01:00"`, "1772013720000", `"1772013720000000"`).Replace,
		"gzip": func(s string) string { return compress(t, s, gzip.NewWriter) },
		"zstd": func(s string) string {
			return compress(t, s, func(out io.Writer) *zstd.Encoder {
				encoder, err := zstd.NewWriter(out, zstd.WithLowerEncoderMem(true), zstd.WithEncoderConcurrency(1))
				require.NoError(t, err)
				return encoder
			})
		},
	} {
		for name := range formats {
			clean := fixture(t, name)
			require.Equal(t, mustRead(t, name, clean), mustRead(t, name, change(clean)), "%s with %s", name, variant)
		}
	}
}

func TestAListMayBeWrapped(t *testing.T) {
	t.Parallel()
	list := fixture(t, "chatgpt.json")
	require.Equal(t, mustRead(t, "", list), mustRead(t, "", `{"version": 2, "by": "me", "conversations": `+list+`, "more": {}}`))
	require.Equal(t, mustRead(t, "", list), mustRead(t, "", "```json\n"+`{"tasks": [{}], "conversations": `+list+"}\n```"))
}

func TestAFileCutAtAnyByteGivesOnlyItsWholeLinesUnderTheSameIDs(t *testing.T) {
	t.Parallel()
	content := fixture(t, "plain.jsonl")
	whole := mustRead(t, "log.jsonl", content)
	for end := strings.Index(content, "\n"); end < len(content); end++ {
		cut := mustRead(t, "log.jsonl", content[:end])
		require.Equal(t, whole.ids[:len(cut.ids)], cut.ids)
		torn := content[end-1] != '\n' && content[end] != '\n'
		require.Equal(t, torn, cut.skipped[transcript.SkipUnfinished] == 1, "cut after %q", content[:end])
	}
}

func TestAFaultNamesItsLineAndCause(t *testing.T) {
	t.Parallel()
	const good = `{"role":"user","content":"fine"}` + "\r\n\r\n"
	for bad, cause := range map[string]string{
		"not json at all\n":                                    `expected a JSON object, but found "not json at all"`,
		`{"role":"user","content":"cut` + "\n":                 "the line ends inside a string",
		`{"role":"user",` + "\n":                               "the file ends in the middle of the JSON",
		`{"role":"user","content":"a" 1}`:                      "not valid JSON",
		`{"role":"wizard","content":"a"}`:                      `the role "wizard" is not`,
		`{"content":"a"}`:                                      "role is missing",
		`{"role":"user","text":"a"}`:                           "content is missing",
		`{"role":"user","content":7}`:                          "content must be a string",
		`{"role":7,"content":"a"}`:                             "role must not be of type number",
		`{"role":"user","content":"a","timestamp":"01/02/24"}`: `the time "01/02/24" is neither`,
		`{"role":"user","content":"a","timestamp":-5}`:         "the time -5 is neither",
		`{"role":"user","content":"a","date":45353}`:           "the time 45353 is neither",
		`{"role":"user","content":"a","metadata":[1]}`:         "metadata must be a JSON object",
		`{"role":"user","content":"caf` + "\xe9" + `"}`:        "the text is not valid UTF-8",
		`{"role":"user","content":"` + longestText + `x"}`:     "a message has 1048577 bytes of text",
	} {
		sink := &recorder{}
		err := reader.Read("log.jsonl", strings.NewReader(good+bad+good), sink)
		require.ErrorContains(t, err, "line 3: "+cause)
		require.Len(t, sink.said, 1, "reading must stop at the fault: %s", cause)
	}
}

var longestText = strings.Repeat("x", 1<<20)

func TestABadConversationDoesNotHoldUpTheOthers(t *testing.T) {
	t.Parallel()
	got, err := read("", strings.Replace(fixture(t, "claude.json"), `"2026-03-02T09:00:01Z"`, `"soon"`, 1))
	require.ErrorContains(t, err, `line 2: the time "soon"`)
	require.Equal(t, []string{"c-2/m4"}, got.ids)
}

func TestWhatIsNoTranscriptOrIsCutShortIsRefused(t *testing.T) {
	t.Parallel()
	_, err := read("", `{"email": "ines@example.com"}`)
	require.ErrorIs(t, err, reader.ErrUnknownFormat)
	_, err = read("", "SQLite format 3\x00")
	require.ErrorContains(t, err, "transcript_events")

	oneLine := strings.ReplaceAll(fixture(t, "chatgpt.json"), "\n", "")
	for _, cut := range []string{oneLine[:len(oneLine)-1], oneLine[:len(oneLine)-40], `{"role":"us`} {
		_, err = read("", cut)
		require.ErrorContains(t, err, "line 1: the file ends in the middle")
	}
}

func TestAnEmptyFileAndAnUnknownSpeakerAreCounted(t *testing.T) {
	t.Parallel()
	require.Equal(t, skips{transcript.SkipEmptyFile: 1}, mustRead(t, "", " \n").skipped)
	for _, name := range []string{"chatgpt.json", "claude.json", "openclaw.jsonl"} {
		changed := strings.NewReplacer(`"user"`, `"narrator"`, `"human"`, `"narrator"`).Replace(fixture(t, name))
		require.Positive(t, mustRead(t, name, changed).skipped[transcript.SkipRole], name)
	}
}

func TestOurOwnExportIsHandedOverWhole(t *testing.T) {
	t.Parallel()
	const export = `{"type":"header","format":"threadkeep","version":1}` + "\n" + `{"type":"end"}` + "\n"
	require.Equal(t, export, mustRead(t, "", "\ufeff"+export).export) //nolint:testifylint // These are several documents, byte for byte.
}

func FuzzRead(f *testing.F) {
	for name := range formats {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, content string) {
		first, err := read("fuzz.jsonl", content)
		if _, located := errors.AsType[*transcript.Error](err); err != nil && first.export == "" {
			require.True(t, located, "no line in %v", err)
		}
		second, _ := read("fuzz.jsonl", content)
		require.Equal(t, first, second)
		for _, chat := range first.chats {
			require.NotEmpty(t, chat.ID)
		}
	})
}
