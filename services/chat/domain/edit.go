package domain

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/threadkeep/threadkeep/internal/apperr"
	"github.com/threadkeep/threadkeep/internal/cleantext"
	"github.com/threadkeep/threadkeep/internal/jsonobject"
	"github.com/threadkeep/threadkeep/internal/msgformat"
	access "github.com/threadkeep/threadkeep/services/access/domain"
)

// ChangeOp says what happened to a stored message.
type ChangeOp string

// The changes to a message.
const (
	OpDeleted ChangeOp = "deleted"
	// OpReplaced took text away, and OpGrew only added some. OpEdited left the text alone.
	OpReplaced ChangeOp = "replaced"
	OpGrew     ChangeOp = "grew"
	OpEdited   ChangeOp = "edited"
	// OpRated set or removed its feedback.
	OpRated ChangeOp = "rated"
	// OpLeft and OpReturned took it off the current branch and put it back.
	OpLeft     ChangeOp = "left"
	OpReturned ChangeOp = "returned"
	// OpExcluded and OpIncluded turned its memory off and on. OpForgotten is
	// OpExcluded for memory_forget, which deals with the facts by itself.
	OpExcluded  ChangeOp = "excluded"
	OpIncluded  ChangeOp = "included"
	OpForgotten ChangeOp = "forgotten"
)

// Hides reports whether the change makes what the index holds of the message wrong.
func (op ChangeOp) Hides() bool {
	return slices.Contains([]ChangeOp{OpDeleted, OpReplaced, OpLeft, OpExcluded, OpForgotten}, op)
}

// Adds reports whether the change may give the index something to hold that it lacks.
func (op ChangeOp) Adds() bool {
	return slices.Contains([]ChangeOp{OpReplaced, OpGrew, OpEdited, OpReturned, OpIncluded}, op)
}

// Undoes lists the earlier changes to a message that this one makes void.
func (op ChangeOp) Undoes() []ChangeOp {
	switch op {
	case OpLeft, OpReturned:
		return []ChangeOp{OpLeft, OpReturned}
	case OpIncluded:
		return []ChangeOp{OpIncluded, OpExcluded, OpForgotten}
	default:
		return []ChangeOp{op}
	}
}

// MessageChange is an entry in a chat's log of changes.
type MessageChange struct {
	MessageID string
	Seq       int64
	// Revision is the chat's revision that made the change; no two changes share one.
	Revision int64
	Op       ChangeOp
	// Age is how long ago that was. It is zero for a delete.
	Age time.Duration
}

// ChangesBetween says how an edit changed a message. It is empty if the two are the same.
func ChangesBetween(before, after Draft) (ops []ChangeOp) {
	old, now := before.Content, after.Content
	switch {
	case !now.keeps(old):
		ops = append(ops, OpReplaced)
	case now.IndexedText() != old.IndexedText(), before.Name != after.Name:
		ops = append(ops, OpGrew)
	case !jsonobject.Equal(before.editable(), after.editable()):
		ops = append(ops, OpEdited)
	}
	switch {
	case after.NoMemory && !before.NoMemory:
		ops = append(ops, OpExcluded)
	case before.NoMemory && !after.NoMemory:
		ops = append(ops, OpIncluded)
	}
	if !jsonobject.Equal(before.Feedback, after.Feedback) {
		ops = append(ops, OpRated)
	}
	return ops
}

// keeps reports whether content still has all of an older version that anything is derived from.
// Beside the index's text, titles and notes name attachments, and summaries retell tool calls and their results.
func (c Content) keeps(old Content) bool {
	for _, file := range old.Attachments {
		if file.Name != "" && !slices.ContainsFunc(c.Attachments, func(kept Attachment) bool { return kept.Name == file.Name }) {
			return false
		}
	}
	for _, part := range old.Parts {
		isTool := part.Type == msgformat.ToolCall || part.Type == msgformat.ToolResult
		if isTool && !slices.ContainsFunc(c.Parts, func(kept msgformat.Part) bool {
			return kept.Type == part.Type && kept.ID == part.ID && kept.CallID == part.CallID &&
				extendsJSON(kept.Arguments, part.Arguments) && extendsJSON(kept.Result, part.Result)
		}) {
			return false
		}
	}
	return strings.HasPrefix(c.Text, old.Text) && strings.HasPrefix(cmp.Or(msgformat.TextOf(c.Parts), c.Text), msgformat.TextOf(old.Parts)) &&
		containsAll(c.fileNames(), old.fileNames()) && containsAll(c.FileIDs(), old.FileIDs())
}

func containsAll(have, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(one string) bool { return !slices.Contains(have, one) })
}

// extendsJSON reports whether a value is an older one, or goes on from it. While arguments
// stream, libraries give them either as text, or as JSON that they have closed early.
func extendsJSON(now, old json.RawMessage) bool {
	opened := func(value json.RawMessage) string {
		text := string(value)
		_ = json.Unmarshal(value, &text) // Any other JSON stays as it is.
		return strings.TrimRight(strings.Join(strings.Fields(text), ""), `"]}`)
	}
	return len(old) == 0 || bytes.Equal(now, old) || string(old) == "null" || strings.HasPrefix(opened(now), opened(old)) || jsonobject.Equal(now, old)
}

func (d Draft) editable() Draft {
	return Draft{Status: d.Status, Content: d.Content, Metadata: d.Metadata, Model: d.Model, Provider: d.Provider, Usage: d.Usage}
}

// Edited returns the draft with an edit counted in its history. Feedback is no edit.
func (d Draft) Edited(ops []ChangeOp, now time.Time) Draft {
	if !slices.Equal(ops, []ChangeOp{OpRated}) {
		d.Revision, d.EditedAt = d.Revision+1, now.UTC().Truncate(time.Microsecond)
	}
	d.Excluded = d.NoMemory && (d.Excluded || slices.Contains(ops, OpExcluded))
	return d
}

// CheckRevision fails if a revision is expected, and the message has another.
func (d Draft) CheckRevision(expected *int64) error {
	if expected != nil && *expected != d.Revision {
		return ErrRevisionConflict.Saying("The message is at revision %d, not %d.", d.Revision, *expected)
	}
	return nil
}

// ReplacedBy returns a stored message as a repeat of its external id leaves it. What the repeat
// does not say is kept, so that saving a history again loses no usage and revives no memory.
func (d Draft) ReplacedBy(repeat Draft) Draft {
	d.Content, d.Status = repeat.Content, repeat.Status
	d.Name, d.Model, d.Provider = cmp.Or(repeat.Name, d.Name), cmp.Or(repeat.Model, d.Model), cmp.Or(repeat.Provider, d.Provider)
	d.Usage = cmp.Or(repeat.Usage, d.Usage)
	if repeat.Metadata != nil {
		d.Metadata = repeat.Metadata
	}
	if repeat.MemoryAsked || repeat.NoMemory && d.Role != RoleTool {
		d.NoMemory = repeat.NoMemory
	}
	return d
}

// MessagePatch edits a message. A nil or empty field is left alone.
type MessagePatch struct {
	MessageRef

	Content *Content
	// Metadata is a JSON Merge Patch, as in a ChatPatch.
	Metadata   json.RawMessage `json:",omitempty"`
	Memory     *bool
	Status     Status
	IfRevision *int64
}

// Apply edits a message, and checks the result against the limits.
func (p MessagePatch) Apply(d *Draft) (err error) {
	if err := d.CheckRevision(p.IfRevision); err != nil {
		return err
	}
	if p.Content != nil {
		if d.Content, err = d.Content.editedTo(*p.Content, d.Role); err != nil {
			return err
		}
	}
	if len(p.Metadata) > 0 {
		if d.Metadata, err = jsonobject.Patch("metadata", d.Metadata, p.Metadata); err != nil {
			return err
		}
	}
	if p.Memory != nil {
		d.NoMemory = !*p.Memory
	}
	d.Status = cmp.Or(p.Status, d.Status)
	return cmp.Or(checkOneOf("status", d.Status, AllStatuses()...), d.Content.Validate("content"))
}

// editedTo allows for a client that reads a message, changes one form of its content and sends
// back both. The other form would otherwise keep what the edit was meant to take away.
func (c Content) editedTo(next Content, role Role) (Content, error) {
	next = next.storable()
	if derived := c.derived(role); len(next.Parts) > 0 {
		if next.Text == derived.Text {
			next.Text = ""
		} else if next.Text != "" && c.Text == derived.Text && jsonobject.Equal(c.Parts, next.Parts) {
			return c, apperr.Field("content.text", "has changed, but the parts that it comes from have not; edit those, or leave them out")
		}
		if slices.Equal(next.ToolRefs, derived.ToolRefs) {
			next.ToolRefs = nil
		}
		if slices.Equal(next.Attachments, derived.Attachments) {
			next.Attachments = nil
		}
	}
	return next.completed(role), nil
}

// Rating is a reader's verdict on a message.
type Rating string

// The ratings.
const (
	RatingUp   Rating = "up"
	RatingDown Rating = "down"
)

// Feedback is what a reader thought of a message. Its JSON names are stored.
type Feedback struct {
	Rating  Rating `json:"rating"`
	Comment string `json:"comment,omitempty"`
}

// Normalize makes any feedback storable, and checks it, naming its fields after prefix.
func (f *Feedback) Normalize(prefix string) error {
	if f == nil {
		return nil
	}
	f.Comment = cleantext.String(f.Comment)
	return cmp.Or(checkOneOf(prefix+"rating", f.Rating, RatingUp, RatingDown), CheckLength(prefix+"comment", f.Comment, MaxCommentChars))
}

// Rewind moves a chat's head back by some messages, but not past the start of its window.
type Rewind struct {
	ChatID string
	Count  int
	// IfHeadSeq, if set, is the head that the caller expects. It makes the request safe to repeat.
	IfHeadSeq *int64
}

// HeadMove makes a chat's current branch end at a message. Only the turn that the chat is busy with may ask for it.
type HeadMove struct {
	ChatID string
	Seq    int64
	// ByUser is as in an Append.
	ByUser bool
	// ReplyExternalID, if set, is for the reply that is to follow. If a message has or had it, the move fails with ErrIdempotencyConflict.
	ReplyExternalID string
}

// ScoreTask asks for one rating of a message to be sent to the trace store, or deleted from it.
type ScoreTask struct {
	Tenant access.Tenant
	ChatID string
	Seq    int64
	// Revision is the chat's revision that gave the rating.
	Revision int64
	Remove   bool
}

// ScoreID names the rating in the trace store.
func (t ScoreTask) ScoreID() string { return fmt.Sprintf("%s-%d", t.ChatID, t.Revision) }

// ScoreClaim asks for tasks that are due. They are due again after Lease, unless they are settled.
type ScoreClaim struct {
	Limit int
	Lease time.Duration
}

// IScoreGateway is the queue that a change of feedback adds to, in its own commit.
type IScoreGateway interface {
	ClaimScores(ctx context.Context, claim ScoreClaim) ([]ScoreTask, error)
	// SettleScore ends a task. A removal comes due once more, since it may have overtaken its score.
	SettleScore(ctx context.Context, task ScoreTask) error
}
