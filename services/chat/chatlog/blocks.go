package chatlog

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/threadkeep/threadkeep/internal/shorten"
	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// blockReader reads blocks, and keeps the last one.
type blockReader struct {
	bucket   domain.IBucketGateway
	key      string
	offset   int64
	messages []domain.Message
}

func (r *blockReader) read(ctx context.Context, key string, block domain.Block) ([]domain.Message, error) {
	if r.key != key || r.offset != block.Offset {
		messages, err := r.bucket.ReadBlock(ctx, key, block)
		if err != nil {
			return nil, err
		}
		r.key, r.offset, r.messages = key, block.Offset, messages
	}
	return r.messages, nil
}

// pick answers a selection from the blocks that can hold a match.
func (r *blockReader) pick(ctx context.Context, object domain.Object, chat domain.Chat, selection domain.Selection) ([]domain.Message, error) {
	// The object may be newer than what was read of the chat.
	if selection.BeforeSeq == 0 || selection.BeforeSeq > chat.LastSeq {
		selection.BeforeSeq = chat.LastSeq + 1
	}
	var picked []domain.Message
	size := 0
	for _, block := range inOrder(object.Blocks, selection.Ascending) {
		if selection.Limit == 0 || !mayMatch(selection, chat, block) {
			continue
		}
		messages, err := r.read(ctx, object.Key, block)
		if err != nil {
			return nil, err
		}
		for _, m := range inOrder(messages, selection.Ascending) {
			if !selection.Matches(chat, m) {
				continue
			}
			if selection.FirstChars > 0 {
				m.Content.Text = strings.Clone(shorten.Start(m.Content.Text, selection.FirstChars))
				m.Content.Parts, m.Content.Original = nil, nil
			}
			picked, size = append(picked, m), size+m.Size()
			if selection.Reached(len(picked), size) {
				return picked, nil
			}
		}
	}
	return picked, nil
}

func inOrder[T any](items []T, ascending bool) iter.Seq2[int, T] {
	if ascending {
		return slices.All(items)
	}
	return slices.Backward(items)
}

func mayMatch(s domain.Selection, chat domain.Chat, block domain.Block) bool {
	return block.LastSeq > max(s.AfterSeq, s.ReplyToSeq) && block.FirstSeq < s.BeforeSeq &&
		(len(s.Seqs) == 0 || slices.ContainsFunc(s.Seqs, func(seq int64) bool { return block.FirstSeq <= seq && seq <= block.LastSeq })) &&
		(s.MessageID == "" || block.LeastID <= s.MessageID && s.MessageID <= block.GreatestID) &&
		(!s.Recallable || chat.Memory && block.LastSeq > chat.ClearedSeq)
}
