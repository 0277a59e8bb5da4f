package bucket

import (
	"encoding/base64"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/services/chat/domain"
)

// checkBucket checks the contract of domain.IBucketGateway.
func checkBucket(t *testing.T, objects domain.IBucketGateway) {
	small := []domain.Message{{ID: "message-b", Seq: 1, Draft: said("one")}, {ID: "message-a", Seq: 3, Draft: said("<three>")}}
	put := func(t *testing.T, key string, pages ...[]domain.Message) domain.Object {
		t.Helper()
		object, err := objects.Put(t.Context(), key, domain.ChatRecord{}, pagesOf(nil, pages...))
		require.NoError(t, err)
		return object
	}

	t.Run("each block is read back alone, also from an upload in several parts", func(t *testing.T) {
		noise := make([]byte, 6<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		pages := [][]domain.Message{{{Draft: said(base64.StdEncoding.EncodeToString(noise))}}, small}
		object := put(t, "acme/large", pages...)
		block := object.Blocks[1]
		require.Equal(t, []string{"message-a", "message-b"}, []string{block.LeastID, block.GreatestID})
		require.Equal(t, []int64{1, 3}, []int64{block.FirstSeq, block.LastSeq})
		read, err := objects.ReadBlock(t.Context(), object.Key, block)
		require.NoError(t, err)
		require.Equal(t, small, read)
	})

	t.Run("an object that was replaced, cut short or deleted is damaged", func(t *testing.T) {
		object := put(t, "acme/changing", slices.Repeat([][]domain.Message{small}, 3)...)
		put(t, object.Key, small[:1])
		for _, block := range object.Blocks {
			_, err := objects.ReadBlock(t.Context(), object.Key, block)
			require.ErrorIs(t, err, domain.ErrArchiveDamaged)
		}
		object = put(t, object.Key, small)
		for range 2 {
			require.NoError(t, objects.Delete(t.Context(), object.Key))
		}
		_, err := objects.ReadBlock(t.Context(), object.Key, object.Blocks[0])
		require.ErrorIs(t, err, domain.ErrArchiveDamaged)
	})

	t.Run("an upload whose pages fail leaves no object", func(t *testing.T) {
		block, broken := put(t, "acme/whole", small).Blocks[0], errors.New("the database went away")
		_, err := objects.Put(t.Context(), "acme/half", domain.ChatRecord{}, pagesOf(broken, small))
		require.ErrorIs(t, err, broken)
		_, err = objects.ReadBlock(t.Context(), "acme/half", block)
		require.ErrorIs(t, err, domain.ErrArchiveDamaged)
	})
}

func said(text string) domain.Draft {
	return domain.Draft{Role: domain.RoleUser, Kind: domain.KindMessage, Status: domain.StatusComplete, Content: domain.Content{Text: text}}
}

func pagesOf(failure error, pages ...[]domain.Message) domain.Pages {
	return func(yield func([]domain.Message, error) bool) {
		for _, page := range pages {
			if !yield(page, nil) {
				return
			}
		}
		if failure != nil {
			yield(nil, failure)
		}
	}
}
