package orchestrator_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/pkg/client"
)

// branchModel knows each message that a chat still has, by its seq, with the seqs that lead to it.
type branchModel struct {
	messages map[int64]client.Message
	paths    map[int64][]int64
	head     int64
}

func (m *branchModel) add(messages ...client.Message) {
	for _, message := range messages {
		m.messages[message.Seq], m.paths[message.Seq] = message, append(slices.Clone(m.paths[m.head]), message.Seq)
		m.head = message.Seq
	}
}

// marks returns the texts on the way to the head.
func (m *branchModel) marks() (texts []string) {
	for _, seq := range m.paths[m.head] {
		if message, kept := m.messages[seq]; kept {
			texts = append(texts, message.Content.Text)
		}
	}
	return texts
}

func TestEachPromptAgreesWithAModelOfTheTree(t *testing.T) {
	t.Parallel()
	f := start(t, counting(), env{"MAX_CONVERSATION_HISTORY": "200"})
	for seed := range uint64(4) {
		random, id := rand.New(rand.NewPCG(seed, 0)), f.newChat()
		m := &branchModel{messages: map[int64]client.Message{}, paths: map[int64][]int64{}}
		for step := range 30 {
			text := fmt.Sprint("#m", step)
			request := client.TurnRequest{ChatID: id, Message: client.Text(text)}
			picked, found := m.messages[random.Int64N(int64(len(m.paths))+1)]
			switch action := random.IntN(7); {
			case !found:
			case action == 0:
				_, err := f.UpdateMessage(t.Context(), id, picked.ID, client.MessagePatch{Content: new(client.Text(text + "edited"))})
				require.NoError(t, err)
				picked.Content.Text = text + "edited"
				m.messages[picked.Seq] = picked
			case action == 1:
				require.NoError(t, f.DeleteMessage(t.Context(), id, picked.ID))
				delete(m.messages, picked.Seq)
			case action == 2:
				f.patch(id, client.ChatPatch{HeadSeq: &picked.Seq})
				m.head = picked.Seq
				for seq := range m.messages {
					if seq > m.head && slices.Contains(m.paths[seq], picked.Seq) {
						m.head = seq
					}
				}
			case action == 3:
				request.ParentSeq, m.head = &picked.Seq, picked.Seq
			case action == 4 && picked.Role == client.RoleUser:
				request, m.head = client.TurnRequest{ChatID: id, Regenerate: true, ParentSeq: &picked.Seq}, picked.Seq
			}
			turn := f.run(request)
			if !request.Regenerate {
				m.add(turn.UserMessage)
			}
			require.Equal(t, strings.Join(m.marks(), " "), marksOf(f.lastRequest()), "seed %d, step %d", seed, step)
			m.add(turn.Message)
		}
	}
}
