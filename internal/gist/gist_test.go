package gist_test

import (
	"hash/crc32"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/gist"
)

func TestRewordingsShareAGist(t *testing.T) {
	t.Parallel()
	for _, pair := range [][2]string{
		{"The user prefers dark mode.", "I really like dark mode"},
		{"The user prefers dark mode.", "Dark mode is preferred by the user!"},
		{"My favourite colour is blue", "Blue is the user's favorite color."},
		{"I don’t eat meat", "The user does not eat meat."},
		{"I now work at Birch", "User works for BIRCH"},
		{"我住在北京。", "我住在北京"},
	} {
		require.Equal(t, gist.Of(pair[0]), gist.Of(pair[1]), "%q", pair)
	}
}

func TestDifferentStatementsDoNot(t *testing.T) {
	t.Parallel()
	for _, pair := range [][2]string{
		{"The user eats meat", "The user doesn't eat meat"},
		{"The user prefers tea to coffee", "The user prefers coffee to tea"},
		{"Ann manages Bo", "Bo manages Ann"},
		{"Ann is the manager of Bo", "Ann is managed by Bo"},
		{"The user writes C++", "The user writes C#"},
		{"The freezer is at -18", "The freezer is at 18"},
		{"The dose is 1.5 mg", "The dose is 5.1 mg"},
		{"The user lives in flat 4A", "The user lives in flat 4B"},
		{"The budget is $500", "The budget is €500"},
		{"Turn alerts on", "Turn alerts off"},
		{"The user was a nurse", "The user is a nurse"},
		{"Her pronouns are she/her", "Her pronouns are they/them"},
		{"我住在北京", "我住在南京"},
		{"?!", "..."},
	} {
		require.NotEqual(t, gist.Of(pair[0]), gist.Of(pair[1]), "%q", pair)
	}
}

func TestAWordingIgnoresOnlyHowTheUserIsNamed(t *testing.T) {
	t.Parallel()
	for pair, same := range map[[2]string]bool{
		{"I now live in Oslo", "The user lives in Oslo."}:  true,
		{"I don’t eat meat!", "The user doesn't eat meat"}: true,
		{"My son is 7", "The user's son is 7"}:             true,
		{"I'm a nurse", "The user is a nurse"}:             true,
		{"I manage Bo", "Bo manages me"}:                   false,
		{"I have a cat", "I have cats"}:                    false,
		{"I work at Birch", "I worked at Birch"}:           false,
	} {
		require.Equal(t, same, gist.Wording(pair[0]) == gist.Wording(pair[1]), "%q", pair)
	}
}

func TestStoredTermsDoNotChange(t *testing.T) {
	t.Parallel()
	hash := func(term string) int32 { return int32(crc32.ChecksumIEEE([]byte(term))>>12) + 1 }
	require.ElementsMatch(t, gist.Terms{hash("work"), -hash("alder")}, gist.TermsOf("The user works at Alder."))
}
