package outdated

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/threadkeep/threadkeep/internal/gist"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
	"github.com/threadkeep/threadkeep/services/memory/domain"
)

var lateOnMarchFirst = time.Date(2024, time.March, 1, 23, 0, 0, 0, time.UTC)

func TestAMessageLosesOnlyWhatToldARetiredFact(t *testing.T) {
	t.Parallel()
	const source, elsewhere = 1, 9
	for _, c := range []struct {
		old, successor   string
		seq              int64
		role, text, want string
	}{
		{"Ann works at Alder.", "Ann works at Birch.", source, "user", "I work at Alder and my daughter is allergic to cashews", "[…] my daughter is allergic to cashews"},
		{"Ann works at Alder.", "Ann works at Birch.", source, "user", "My daughter with the cashew allergy visits me at Alder", "My daughter with the cashew allergy visits me at […]"},
		{"Ann works at Alder.", "", source, "user", "Yes, that one", ""},
		{"Eats meat", "Does not eat meat", source, "user", "I eat meat. My son keeps bees.", "[…] My son keeps bees."},
		{"用户住在北京", "用户住在上海", source, "user", "我住在北京，女儿对腰果过敏", "[…] 女儿对腰果过敏"},
		{"Ann works at Alder.", "Ann works at Birch.", elsewhere, "assistant", "You work at Alder.", ""},
		{"Ann works at Alder.", "", elsewhere, "assistant", "Alder.", ""},
		{"Ann works at Alder.", "", elsewhere, "assistant", "Her employer is Alder. The train leaves at noon.", "[…] The train leaves at noon."},
		{"Ann works at Alder.", "", elsewhere, "assistant", "Alder trees grow near rivers.", "Alder trees grow near rivers."},
		{"Ann works at Alder.", "", elsewhere, "assistant", "That works.", "That works."},
		{"Ann works at Alder.", "Ann works at Birch.", elsewhere, "assistant", "Ann works at Birch.", "Ann works at Birch."},
		{"Ann works at Alder.", "Ann works at Birch.", elsewhere, "user", "I work at Alder", ""},
		{"Ann works at Alder.", "Ann works at Birch.", elsewhere, "user", "Bo works at Alder", "Bo works at Alder"},
	} {
		retired := fact.Retired{
			Source: fact.MessageAt{ChatID: "chat", Seq: source}, Terms: gist.TermsOf(c.old), Successor: gist.TermsOf(c.successor), At: lateOnMarchFirst.Add(time.Hour),
		}
		hit := domain.Hit{Item: domain.Item{Kind: domain.KindMessage, ChatID: "chat", Seq: c.seq, Role: c.role, Text: c.text, CreatedAt: lateOnMarchFirst}}
		assert.Equal(t, c.want, Trim(hit, []fact.Retired{retired}), c.text)
	}
}
