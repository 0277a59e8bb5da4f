package scrub

import (
	"slices"
	"strings"
)

// A sensitivity is what a name says about the value beside it.
type sensitivity int

const (
	harmless sensitivity = iota
	// ambiguous names ("token") are also ordinary words, so the value must look generated.
	ambiguous
	// likely names ("PASSWORD_EU") may hold a setting instead, so the value must look like a password.
	likely
	// sensitive names ("password", "api_key") make nearly any value a secret.
	sensitive
)

var (
	sensitiveEndings = strings.Fields(`password passwd passphrase passcode passwort kennwort wachtwoord senha secret apikey apitoken
		secretkey accesskey privatekey accountkey masterkey signingkey encryptionkey secretkeybase
		authtoken accesstoken refreshtoken sessiontoken bottoken`)
	ambiguousWords = strings.Fields(`auth authorization credential credentials cookie sessionid sig signature pat`)
	// foreignNames are "password" and "secret key" in words that nameBytes does not cover.
	foreignNames = append(strings.Fields(`密码 密碼 密钥 パスワード 비밀번호 пароль Пароль contraseña Contraseña hasło Hasło`), "mot de passe", "Mot de passe")

	// accounts make the "pass" after them a password, and services the "key" or "token" after them a credential.
	accounts = strings.Fields(`db database mysql pg postgres sql mongo redis rabbitmq amqp smtp mail email imap ftp sftp ssh ldap vpn
		wifi proxy user admin root login auth account keystore store`)
	services = strings.Fields(`openai anthropic claude gemini groq mistral cohere azure aws google stripe twilio sendgrid mailgun
		slack discord telegram github gitlab hf npm jwt license`)
	// dataWords make the "key", "token" or "pass" after them ordinary data.
	dataWords = strings.Fields(`max min per page next prev previous continuation pagination sync resume cursor start end stop last first second
		eos bos pad unk sep cls mask cache idempotency primary foreign sort partition public pub publishable object row routing lookup unique
		shard dedup index host high low band test tests render boarding bus single`)
	// stages follow a name and leave it as it is. descriptions say that the value is about the secret.
	stages       = strings.Fields(`prod production dev development staging stage test qa uat live local old new value plain base b`)
	descriptions = strings.Fields(`file path dir url uri endpoint name id ids arn ref env var hash hashed algorithm algo encoder encryption length len size min max
		policy regex pattern rules field label prompt hint error message type format header prefix ttl expiry expires at date timeout version count`)

	nameBytes  = charsetOf(alnumBytes + "_-")
	separators = strings.NewReplacer("_", "", "-", "", " ", "")
)

// sensitivityBefore judges the name that ends at i.
func sensitivityBefore(text string, i int) sensitivity {
	if slices.ContainsFunc(foreignNames, func(n string) bool { return strings.HasSuffix(text[:i], n) }) {
		return sensitive
	}
	start := nameBytes.startWithin(text, i, maxName)
	name := text[start:i]
	if strings.EqualFold(name, "key") || strings.EqualFold(name, "token") {
		// Prose writes the name in two words: "API key".
		before := text[letters.startWithin(text, blanks.startWithin(text, start, 1), maxName):start]
		if endsSensitively(before + name) {
			return sensitive
		}
	}
	if level := judgeName(name); level != harmless {
		return level
	}
	// The telling word may have others after it: PASSWORD_PROD, apiKey2.
	ceiling := sensitive
	for range 2 {
		rest, word := cutLastWord(strings.TrimRight(name, digitBytes+"_-"))
		if trimmed := strings.TrimRight(name, digitBytes+"_-"); trimmed != name && judgeName(trimmed) != harmless {
			return min(judgeName(trimmed), ceiling)
		}
		if rest == "" || slices.Contains(descriptions, word) {
			break
		}
		if !slices.Contains(stages, word) {
			ceiling = likely
		}
		if level := judgeName(rest); level >= likely || level == ambiguous && ceiling == sensitive {
			return min(level, ceiling)
		}
		name = rest
	}
	return harmless
}

// judgeName goes by the last words of a name.
func judgeName(name string) sensitivity {
	rest, word := cutLastWord(name)
	_, before := cutLastWord(rest)
	isVariable := rest != "" && lowers.count(name) == 0
	switch {
	case name == "secret", name == "Secret":
		return likely
	case name == "PWD":
		return ambiguous
	case word == "pwd", word == "pw", endsSensitively(name):
		return sensitive
	case word != "pass" && word != "key" && word != "token":
		if slices.Contains(ambiguousWords, word) {
			return ambiguous
		}
		return harmless
	case slices.Contains(dataWords, before):
		return harmless
	case word == "pass" && slices.Contains(accounts, before), word == "token" && isVariable:
		return sensitive
	case word == "pass" && isVariable, word != "pass" && slices.Contains(services, before):
		return likely
	}
	return ambiguous
}

func endsSensitively(name string) bool {
	joined := strings.ToLower(separators.Replace(name))
	return slices.ContainsFunc(sensitiveEndings, func(ending string) bool { return strings.HasSuffix(joined, ending) })
}

// cutLastWord splits a snake_case, kebab-case or camelCase name before its last word, which it returns in lower case.
func cutLastWord(name string) (rest, word string) {
	start := lowers.startWithin(name, len(name), maxName)
	if start == len(name) {
		start = uppers.startWithin(name, start, maxName)
	} else if uppers.at(name, start-1) {
		start--
	}
	return strings.TrimRight(name[:start], "_-"), strings.ToLower(name[start:])
}
