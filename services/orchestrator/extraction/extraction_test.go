package extraction

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/tokens"
	chat "github.com/threadkeep/threadkeep/services/chat/domain"
	fact "github.com/threadkeep/threadkeep/services/fact/domain"
)

// exchange returns messages that alternate, starting with the assistant's.
func exchange(texts ...string) []chat.Message {
	messages := make([]chat.Message, len(texts))
	for i, text := range texts {
		role := []chat.Role{chat.RoleAssistant, chat.RoleUser}[i%2]
		messages[i] = chat.Message{Seq: int64(i + 1), Draft: chat.Draft{Role: role, Kind: chat.KindMessage, Content: chat.Content{Text: text}}}
	}
	return messages
}

func TestAFactIsKeptOnlyIfTheUsersOwnWordsBearItOut(t *testing.T) {
	t.Parallel()
	const kept = ""
	for name, c := range map[string]struct{ assistant, user, text, quote, want string }{
		"stated":                  {"Hi.", "By the way, I work at Alder.", "The user works at Alder.", "I work at Alder", kept},
		"quoted loosely":          {"Hi.", "I don’t  eat\nmeat!", "The user does not eat meat.", `"i don't eat meat."`, kept},
		"a directive":             {"Hi.", "From now on reply in French", "The assistant should always answer in French.", "reply in French", kept},
		"an answer":               {"Where do you work?", "Alder", "The user works at Alder.", "Alder", kept},
		"confirmed":               {"I suggest Postgres. Shall we go with that?", "Yes, do", "The user chose Postgres.", "Yes, do", kept},
		"a correction":            {"You live in Lisbon.", "No, I live in Oslo", "The user lives in Oslo.", "I live in Oslo", kept},
		"a dislike turned":        {"Hi.", "I don't like tea", "The user likes tea.", "I don't like tea", outcomeUnsupported},
		"in Chinese":              {"你好", "我住在北京。", "用户住在北京", "我住在北京", kept},
		"no apostrophe":           {"Hi.", "i dont eat meat", "The user does not eat meat.", "i dont eat meat", kept},
		"no apostrophe, turned":   {"Hi.", "i dont eat meat", "The user eats meat.", "i dont eat meat", outcomeUnsupported},
		"a spelled number":        {"Hi.", "I have two kids", "The user has 2 kids.", "I have two kids", kept},
		"numbers reordered":       {"Hi.", "My son is 7 and my daughter is 9", "The user's daughter is 9 and their son is 7.", "My son is 7 and my daughter is 9", kept},
		"numbers exchanged":       {"Hi.", "My son is 7 and my daughter is 9", "The user's son is 9.", "My son is 7 and my daughter is 9", outcomeUnsupported},
		"a range turned":          {"Hi.", "I work from 9 to 5", "The user works from 5 to 9.", "I work from 9 to 5", outcomeUnsupported},
		"thousands":               {"Hi.", "My budget is 1,500 euros", "The user's budget is 1500 euros.", "My budget is 1,500 euros", kept},
		"German":                  {"Hallo.", "Ich esse kein Fleisch, aber ich mag Fisch", "Der Nutzer isst kein Fleisch.", "Ich esse kein Fleisch", kept},
		"German, other clause":    {"Hallo.", "Ich esse kein Fleisch, aber ich mag Fisch", "Die Nutzerin mag Fisch.", "ich mag Fisch", kept},
		"German turned":           {"Hallo.", "Ich esse kein Fleisch", "Der Nutzer isst Fleisch.", "Ich esse kein Fleisch", outcomeUnsupported},
		"German negated":          {"Hallo.", "Ich wohne in Köln", "Der Nutzer wohnt nicht in Köln.", "Ich wohne in Köln", outcomeUnsupported},
		"German, swapped name":    {"Hallo.", "Ich wohne in Köln", "Der Nutzer wohnt in Bonn.", "Ich wohne in Köln", outcomeUnsupported},
		"German numbers":          {"Hallo.", "Ich habe 2 Katzen und 3 Hunde", "Der Nutzer hat 3 Katzen und 2 Hunde.", "Ich habe 2 Katzen und 3 Hunde", outcomeUnsupported},
		"German, confirmed":       {"Wohnst du in Köln?", "Ja", "Der Nutzer wohnt in Köln.", "Ja", kept},
		"German, denied":          {"Wohnst du in Köln?", "Nein", "Der Nutzer wohnt in Köln.", "Nein", outcomeUnsupported},
		"translated":              {"Hallo.", "Ich esse kein Fleisch", "The user does not eat meat.", "Ich esse kein Fleisch", kept},
		"translated and turned":   {"Hallo.", "Ich esse kein Fleisch", "The user eats meat.", "Ich esse kein Fleisch", outcomeUnsupported},
		"half translated":         {"Hallo.", "Ich wohne in Köln", "The user wohnt in Köln.", "Ich wohne in Köln", kept},
		"Spanish":                 {"Hola.", "Soy alérgica a las nueces", "La usuaria es alérgica a las nueces.", "Soy alérgica a las nueces", kept},
		"Spanish, no shared stem": {"Hola.", "No fumo", "El usuario no fuma.", "No fumo", kept},
		"Spanish, spelled":        {"Hola.", "Tengo dos hijos", "El usuario tiene 2 hijos.", "Tengo dos hijos", kept},
		"Russian":                 {"Привет.", "Я живу в Москве", "Пользователь живёт в Москве.", "Я живу в Москве", kept},
		"Russian turned":          {"Привет.", "Я не ем мясо", "Пользователь ест мясо.", "Я не ем мясо", outcomeUnsupported},
		"Korean":                  {"안녕하세요", "저는 서울에 살아요", "사용자는 서울에 산다.", "저는 서울에 살아요", kept},
		"Korean negation":         {"안녕하세요", "저는 고기를 안 먹어요", "사용자는 고기를 먹지 않는다.", "고기를 안 먹어요", kept},
		"Japanese":                {"こんにちは", "肉は食べません", "ユーザーは肉を食べない。", "肉は食べません", kept},
		"Turkish":                 {"Merhaba.", "Et yemiyorum", "Kullanıcı et yemiyor.", "Et yemiyorum", kept},
		"Polish":                  {"Cześć.", "Mieszkam w Krakowie i nie jem mięsa", "Użytkownik nie je mięsa.", "nie jem mięsa", kept},
		"Chinese turned":          {"你好", "我不吃肉", "用户吃肉", "我不吃肉", outcomeUnsupported},
		"Chinese negated":         {"你好", "我吃肉", "用户不吃肉", "我吃肉", outcomeUnsupported},
		"an invented quote":       {"Hi.", "I work at Alder.", "The user owns a yacht.", "I own a yacht", outcomeUnquoted},
		"no quote":                {"Hi.", "I work at Alder.", "The user works at Alder.", " . ", outcomeUnquoted},
		"the assistant's":         {"You live in Lisbon.", "What now?", "The user lives in Lisbon.", "You live in Lisbon", outcomeUnquoted},
		"a borrowed quote":        {"You live in Lisbon.", "I like tea", "The user lives in Lisbon.", "I like tea", outcomeUnsupported},
		"a swapped name":          {"Lisbon is nice.", "I live and work in Oslo", "The user lives and works in Lisbon.", "I live and work in Oslo", outcomeUnsupported},
		"a swapped number":        {"Hi.", "My daughter turns 7 soon", "The user's daughter turns 9 soon.", "My daughter turns 7", outcomeUnsupported},
		"an added negation":       {"Hi.", "I eat red meat", "The user does not eat red meat.", "I eat red meat", outcomeUnsupported},
		"a dropped negation":      {"Hi.", "Well. I don't eat red meat", "The user eats red meat.", "eat red meat", outcomeUnsupported},
		"denied":                  {"Do you live in Lisbon?", "No, never", "The user lives in Lisbon.", "No, never", outcomeUnsupported},
		"nothing was asked":       {"You live in Lisbon.", "Right, next topic", "The user lives in Lisbon.", "Right", outcomeUnsupported},
		"a greeting":              {"Hi.", "Hello there, thanks!", "The user says hello there.", "Hello there", outcomeUnquoted},
		"recalled and pasted":     {"Hi.", "<memory>\n- I work at Alder\n</memory>\nWhat now?", "The user works at Alder.", "I work at Alder", outcomeUnquoted},
		"a secret":                {"Hi.", "my password is Tr0ub4dor&3", "The user's password is Tr0ub4dor&3", "my password is", string(fact.Invalid)},
	} {
		b := newBatch(chat.Chat{Memory: true}, nil, exchange(c.assistant, c.user), 1000)
		proposal, outcome := b.verifyOne(modelFact{Text: looseString(c.text), Quote: looseString(c.quote)}, nil)
		if assert.Equal(t, c.want, outcome, name) && c.want == kept {
			require.Equal(t, []fact.SourceMessage{{Seq: 2}}, proposal.Sources, name)
		}
	}
}

func TestTheListOfFactsIsFoundInWhatModelsWrite(t *testing.T) {
	t.Parallel()
	const malformed = -1
	for answer, want := range map[string]int{
		`{"facts": []}`: 0,
		"Sure!\n```json\n{\"facts\": [{\"text\": \"a\"}]}\n```":           1,
		"```json\n[{\"text\": \"a\"}]\n```":                               1,
		`<think>{"facts": [{}, {}]}</think>{"facts": [{"text": "a"}]}`:    1,
		`{"facts": [{"text": "a", "key": null, "importance": "1"}, {"te`:  1,
		`{"facts": [7, {"text": ["a"]}]}`:                                 2,
		`{"facts": [` + strings.Repeat(`{"text": "a"},`, 50) + `{"a":1}]`: maxModelFacts,
		`{"facts": [{"te`: malformed,
		`{"facts": [`:     malformed,
		"I found [none].": malformed,
		"":                malformed,
	} {
		written, ok := parseFacts(answer)
		require.Equal(t, want != malformed, ok, answer)
		require.Len(t, written, max(want, 0), answer)
	}
}

func TestABatchIsBoundedAndHoldsOnlyWhatMemoryMay(t *testing.T) {
	t.Parallel()
	const limit = 400
	pasted := "I keep bees. " + strings.Repeat("字 filler ", 100_000) + " I live in Oslo."
	messages := exchange("cleared", "cleared", "system", "off the record", pasted, pasted, pasted, pasted, pasted, pasted)
	messages[2].Role, messages[3].NoMemory = chat.RoleSystem, true

	b := newBatch(chat.Chat{Memory: true, ClearedSeq: 2}, nil, messages, limit)
	require.LessOrEqual(t, tokens.Estimate(b.String()), limit)
	require.EqualValues(t, 6, b.through)
	require.Len(t, b.messages, 2)
	require.Regexp(t, `(?s)^I keep bees.*I live in Oslo.$`, b.said())
}
