package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// corpus is one user's whole history, and the questions about it.
type corpus struct {
	set, name string
	// user changes with the messages, so an index of an older version is never searched.
	user      string
	messages  []message
	questions []question
}

type message struct {
	ID        string `json:"id"`
	Chat      string `json:"chat"`
	Role      string `json:"role"`
	Name      string `json:"name"`
	Content   string `json:"content"`
	Timestamp int64  `json:"timestamp"`
}

type question struct {
	Question string   `json:"question"`
	Evidence []string `json:"evidence"`
	Category string   `json:"category"`
	AskedAt  int64    `json:"asked_at"`
}

// findCorpora reads every folder under root that has a questions.jsonl. The
// folder above a corpus names its set.
func findCorpora(root string) ([]corpus, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	var corpora []corpus
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != "questions.jsonl" {
			return err
		}
		c, err := readCorpus(filepath.Join(root, filepath.Dir(path)))
		corpora = append(corpora, c)
		return err
	})
	if err == nil && len(corpora) == 0 {
		err = errors.New("no folder there has a questions.jsonl")
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", root, err)
	}
	return corpora, nil
}

func readCorpus(dir string) (corpus, error) {
	c := corpus{set: filepath.Base(filepath.Dir(dir)), name: filepath.Base(dir)}
	known := map[string]bool{}
	err := readLines(filepath.Join(dir, "messages.jsonl"), func(m message) error {
		if m.ID == "" || m.Chat == "" || known[m.ID] {
			return errors.New("a message needs a chat and an id of its own")
		}
		known[m.ID], c.messages = true, append(c.messages, m)
		return nil
	})
	if err != nil {
		return c, err
	}
	if len(c.messages) == 0 {
		return c, fmt.Errorf("%s has no messages", dir)
	}
	c.nameUser()

	return c, readLines(filepath.Join(dir, "questions.jsonl"), func(q question) error {
		if q.Question == "" {
			return errors.New("the question is empty")
		}
		if q.AskedAt == 0 {
			q.AskedAt = c.messages[len(c.messages)-1].Timestamp
		}
		// Neither kind has an answer to find. Evidence that names no message stays, and counts as missed.
		if len(q.Evidence) > 0 && q.Category != "adversarial" {
			c.questions = append(c.questions, q)
		}
		return nil
	})
}

func (c *corpus) nameUser() {
	encoded, _ := json.Marshal(c.messages) // Strings and numbers always encode.
	hash := sha256.Sum256(encoded)
	c.user = fmt.Sprintf("%s/%s/%x", c.set, c.name, hash[:6])
}

// half returns every second corpus of each set, from its first or its second.
func half(corpora []corpus, first int) (kept []corpus) {
	seen := map[string]int{}
	for _, c := range corpora {
		if seen[c.set]%2 == first {
			kept = append(kept, c)
		}
		seen[c.set]++
	}
	return kept
}

func readLines[T any](path string, use func(T) error) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for i, line := range strings.Split(string(content), "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		var value T
		if err = json.Unmarshal([]byte(line), &value); err == nil {
			err = use(value)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	return nil
}
