package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
	"github.com/threadkeep/threadkeep/test/harness"
	"github.com/threadkeep/threadkeep/test/testenv"
)

// transcript writes a plain JSONL transcript, and returns its path.
func (r *run) transcript(messages, perChat int, text func() string) string {
	file, err := os.Create(filepath.Join(testenv.Dir(r), "transcript.jsonl"))
	require.NoError(r, err)
	defer file.Close()
	buffer := bufio.NewWriter(file)
	lines := json.NewEncoder(buffer)
	for i := range messages {
		require.NoError(r, lines.Encode(map[string]string{
			"chat": fmt.Sprint("chat-", i/perChat), "id": strconv.Itoa(i), "role": roleAt(i), "content": text(),
		}))
	}
	require.NoError(r, buffer.Flush())
	return file.Name()
}

func (r *run) command(t tenant, args ...string) *exec.Cmd {
	cmd := t.system.Command(r, args...)
	cmd.Env = append(cmd.Env, "THREADKEEP_URL="+t.url, "THREADKEEP_API_KEY="+t.Key)
	return cmd
}

func (r *run) chatsOf(t tenant, user string) (chats []client.Chat, messages int) {
	chats, err := client.Collect(t.api.Chats(r.Context(), client.ChatQuery{UserID: user, Limit: 200}))
	require.NoError(r, err)
	for _, chat := range chats {
		messages += int(chat.MessageCount)
	}
	return chats, messages
}

func measureImport(r *run) {
	t := r.withPausedWorker()
	size, round := r.scaled(40_000), 0
	path := r.transcript(size, chatLength, r.writer.message)
	importing := func() float64 {
		round++
		user := fmt.Sprint("user-", round)
		took := timed(func() {
			output, err := r.command(t, "import", path, "--agent", agent, "--user", user).CombinedOutput()
			require.NoError(r, err, "%s", output)
		})
		_, stored := r.chatsOf(t, user)
		require.Equal(r, size, stored)
		return float64(size) / took.Seconds()
	}
	rates := interleave(3, importing, r.appending(t, r.writer.message(), r.scaled(2)))
	r.addRates(fmt.Sprintf("`threadkeep import`, messages, in chats of %d", chatLength), rates[0],
		fmt.Sprintf("single appends by %d clients", appendClients), rates[1], atLeast(3, "×"))
}

// footprint is the peak resident memory of a command, and of the chat role while it ran.
type footprint struct{ command, server float64 }

func (f footprint) String() string { return mb(f.command) + ", server " + mb(f.server) }

func measureBulk(r *run) {
	small, large := r.scaled(50*megabyte), r.scaled(500*megabyte)
	before, after := r.lifeCycle(small), r.lifeCycle(large)
	for _, name := range []string{"import", "export", "archive"} {
		peak := max(after[name].command, after[name].server)
		r.add(row{
			measure:  fmt.Sprintf("Resident memory of `threadkeep %s`, %s", name, mb(float64(large))),
			figure:   after[name].String(),
			baseline: mb(float64(small)) + ": " + before[name].String(),
			result:   fmt.Sprintf("%.2f×, %.2f×", after[name].command/before[name].command, after[name].server/before[name].server),
		}, peak/megabyte, atMost(200, " MB"))
	}
}

// lifeCycle imports, exports and archives so many bytes of text on a fresh system.
func (r *run) lifeCycle(size int) map[string]footprint {
	const messageSize, perChat = 4000, 200
	t := r.withPausedWorker(harness.With("ARCHIVE_URL", "file://"+testenv.Dir(r)))
	messages := size / messageSize
	path := r.transcript(messages, perChat, func() string {
		var text strings.Builder
		for text.Len() < messageSize {
			text.WriteString(r.writer.message() + " ")
		}
		return text.String()[:messageSize]
	})
	peaks := map[string]footprint{}
	peaks["import"] = r.footprint(t, io.Discard, "import", path, "--agent", agent, "--user", largeUser)
	chats, stored := r.chatsOf(t, largeUser)
	require.Equal(r, messages, stored)

	var exported byteCounter
	peaks["export"] = r.footprint(t, &exported, "export")
	require.GreaterOrEqual(r, int(exported), messages*messageSize)

	// Only indexed chats are archived, and embedding this much would take hours.
	for _, chat := range chats {
		_, err := t.api.UpdateChat(r.Context(), chat.ID, client.ChatPatch{Memory: new(false)})
		require.NoError(r, err)
	}
	t.system.Start(r, harness.Worker)
	r.awaitIndex(tenant{api: client.New(t.system.URL, t.Key)})
	peaks["archive"] = r.footprint(t, io.Discard, "archive", "--older-than", "1ms")
	chats, _ = r.chatsOf(t, largeUser)
	for _, chat := range chats {
		require.NotZero(r, chat.ArchivedAt)
	}
	return peaks
}

type byteCounter int

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// footprint runs a command. The peak in its rusage would not do: that starts from this process's own.
func (r *run) footprint(t tenant, stdout io.Writer, args ...string) (peak footprint) {
	var stderr bytes.Buffer
	cmd := r.command(t, args...)
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	require.NoError(r, cmd.Start())
	ofCommand := func() float64 {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // gone once the command has ended
		if match := highWaterMark.FindSubmatch(status); match != nil {
			kibibytes, _ := strconv.ParseFloat(string(match[1]), 64) // only digits
			return kibibytes * 1024
		}
		return 0
	}
	took := timed(func() {
		peak.server = peakDuring(r.resident(t.system.Replicas(harness.Chat)[0]), func() {
			peak.command = peakDuring(ofCommand, func() { require.NoError(r, cmd.Wait(), "%s", &stderr) })
		})
	})
	require.Positive(r, peak.command, "this benchmark reads /proc, which only Linux has")
	r.Logf("%s took %s", args[0], took.Round(100*time.Millisecond))
	return peak
}
