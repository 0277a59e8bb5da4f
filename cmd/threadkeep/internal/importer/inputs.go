package importer

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/cmd/threadkeep/internal/transcript"
)

const zipSignature = "PK\x03\x04"

var (
	// transcriptName also matches OpenClaw's <id>.jsonl.reset.<time> and its kin.
	transcriptName = regexp.MustCompile(`(?i)\.(json|jsonl|ndjson)(\.(reset|deleted|bak)\b.*)?(\.gz|\.zst)?$`)
	// sidecarName matches the files that repeat a transcript or describe it.
	sidecarName = regexp.MustCompile(`(?i)\.checkpoint\.|\.trajectory|^(sessions|model_comparisons|message_feedback|shared_conversations)\.json`)
)

// input is one stream of text.
type input struct {
	// path is what the user is told; name is the file's own, or empty for standard input.
	path, name string
	// found is true if the user named only its folder or its archive.
	found bool
	// guessed is true if it was found under a name that promises no JSON, as AI Studio's files are.
	guessed bool
	info    fs.FileInfo
	open    func() (io.ReadCloser, error)
}

// source stands for the file's place, without telling it to whoever reads the chat. A stream has none.
func (i input) source() string {
	absolute, err := filepath.Abs(i.path)
	if i.name == "" || err != nil {
		return ""
	}
	return transcript.Digest(absolute)
}

type inputs = iter.Seq2[input, error]

// inputsAt yields the file, or what is in the folder or the archive, in order of name.
func inputsAt(root string, stdin io.Reader) inputs {
	return func(yield func(input, error) bool) {
		if root == "-" {
			yieldStream(input{path: "standard input"}, stdin, yield)
			return
		}
		info, err := os.Stat(root)
		switch {
		case err != nil:
			yield(input{path: root}, errors.Unwrap(err))
		case info.IsDir():
			yieldTree(os.DirFS(root), root, true, yield)
		case info.Mode().IsRegular():
			yieldFile(input{path: root, name: filepath.Base(root), info: info}, yield)
		default:
			yieldPipe(root, yield)
		}
	}
}

func yieldFile(file input, yield func(input, error) bool) bool {
	archive, err := zip.OpenReader(file.path)
	if err == nil {
		defer archive.Close()
		return yieldTree(archive, file.path, false, yield)
	}
	if strings.EqualFold(filepath.Ext(file.path), ".zip") {
		return yield(file, fmt.Errorf("the archive is damaged or incomplete: %w", err))
	}
	file.open = func() (io.ReadCloser, error) { return os.Open(file.path) }
	return yield(file, nil)
}

// yieldPipe serves the shell's <(command), which can be read only once.
func yieldPipe(name string, yield func(input, error) bool) {
	pipe, err := os.Open(name)
	if err != nil {
		yield(input{path: name}, errors.Unwrap(err))
		return
	}
	defer pipe.Close()
	yieldStream(input{path: name}, pipe, yield)
}

func yieldStream(stream input, content io.Reader, yield func(input, error) bool) {
	buffered := bufio.NewReader(content)
	if head, _ := buffered.Peek(len(zipSignature)); string(head) != zipSignature {
		stream.open = func() (io.ReadCloser, error) { return io.NopCloser(buffered), nil }
		yield(stream, nil)
		return
	}
	// An archive's table of contents is at its end.
	spool, err := os.CreateTemp("", "threadkeep-*.zip")
	if err != nil {
		yield(stream, err)
		return
	}
	defer os.Remove(spool.Name())
	defer spool.Close()
	var archive *zip.Reader
	size, err := io.Copy(spool, buffered)
	if err == nil {
		archive, err = zip.NewReader(spool, size)
	}
	if err != nil {
		yield(stream, err)
		return
	}
	yieldTree(archive, stream.path, false, yield)
}

// yieldTree walks a folder or an archive. Only in a folder does it look inside archives.
func yieldTree(tree fs.FS, root string, onDisk bool, yield func(input, error) bool) (more bool) {
	names, err := namesIn(tree)
	more = err == nil || yield(input{path: root}, err)
	for _, name := range names {
		if !more {
			break
		}
		file := input{path: filepath.Join(root, name), name: path.Base(name), found: true, guessed: !transcriptName.MatchString(name)}
		switch file.info, err = fs.Stat(tree, name); {
		case err != nil:
			more = yield(file, err)
		case !file.info.Mode().IsRegular():
		case onDisk:
			more = yieldFile(file, yield)
		default:
			file.open = func() (io.ReadCloser, error) { return tree.Open(name) }
			more = yield(file, nil)
		}
	}
	return more
}

func namesIn(tree fs.FS) (names []string, unreadable error) {
	_ = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		base := path.Base(name)
		switch {
		case err != nil:
			unreadable = errors.Join(unreadable, err)
		case name != "." && entry.IsDir() && (base == "__MACOSX" || base == ".git"):
			return fs.SkipDir
		case entry.IsDir(), strings.HasPrefix(base, "."), sidecarName.MatchString(base):
		// What else has .json in its name is a lock, or an editor's copy.
		case transcriptName.MatchString(base), !strings.Contains(strings.ToLower(base), ".json"):
			names = append(names, name)
		}
		return nil
	})
	// A session's older parts, such as x.jsonl.reset.<time>, must come before x.jsonl itself.
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(a+"\xff", b+"\xff") })
	return names, unreadable
}
