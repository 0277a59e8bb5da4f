package scrub

import "strings"

// A shape is a family of keys that its issuer marks with a prefix.
type shape struct {
	prefix  string
	body    *charset
	minBody int
	// certain is set where no word or identifier could be mistaken for the key.
	// Elsewhere the body must look generated: "sk-learn-pipeline-example" is not a key.
	certain bool
}

const certain, ifGenerated = true, false

// Each row lists, between spaces, the prefixes that share a shape.
var shapesByFirstByte = indexShapes([]shape{
	// Threadkeep
	{"tk_", urlSafe, 24, ifGenerated},
	// Anthropic, OpenAI, OpenRouter, Langfuse
	{"sk-ant- sk-proj- sk-svcacct- sk-admin- sk-or- sk-lf-", urlSafe, 20, certain},
	// Other model providers
	{"sk- sk_ xai- gsk_ pplx- nvapi- tvly- csk- r8_ fw_ pcsk_ lsv2_ m0-", urlSafe, 20, ifGenerated},
	// Hugging Face
	{"hf_", alnum, 30, certain},
	// Stripe
	{"sk_live_ sk_test_ sk_prod_ rk_prod_ rk_live_ rk_test_ whsec_", base64, 16, certain},
	// GitHub
	{"ghp_ gho_ ghu_ ghs_ ghr_", alnum, 20, certain},
	// GitHub, GitLab
	{"github_pat_ glpat- glrt- gldt- glptt- glcbt- glffct- glft- glimt- glagent- gloas- glsoat- GR1348941", urlSafe, 20, certain},
	// Slack
	{"xoxb- xoxp- xoxa- xoxr- xoxs- xoxc- xoxe- xapp-1-", urlSafe, 16, certain},
	// AWS
	{"AKIA ASIA ABIA ACCA", upperAlnum, 16, certain},
	// Google
	{"AIza GOCSPX-", urlSafe, 28, certain},
	// Google, SendGrid, Vault, Doppler
	{"ya29. SG. hvs. hvb. dp.pt. dp.st.", dotted, 24, ifGenerated},
	// npm, Databricks
	{"npm_ dapi", alnum, 32, ifGenerated},
	// Registries and hosts
	{"pypi- dckr_pat_ dop_v1_ doo_v1_ dor_v1_ sbp_ sb_secret_ tskey- nfp_ pscale_", urlSafe, 24, ifGenerated},
	// Other services
	{"shpat_ shpss_ shpca_ shppa_ sq0atp- sq0csp- lin_api_ ntn_ figd_ PMAK- glsa_", urlSafe, 22, ifGenerated},
	// Atlassian, Sentry, Grafana
	{"ATATT3 sntrys_ sntryu_ glc_", token68, 32, ifGenerated},
	// Clouds and deployment: Alibaba, Bedrock, Fly, Heroku, Pulumi, Prefect, Artifactory, Dynatrace, OpenShift, 1Password
	{"LTAI", alnum, 20, ifGenerated},
	{"ABSK fo1_ fm1a_ fm1r_ fm2_ HRKU- pul- pnu_ AKCp cmVmd dt0c01. sha256~ ops_eyJ eyJrIjoi", token68, 36, ifGenerated},
	// Further registries and services
	{"rubygems_ CLOJARS_ api_org_ sgp_ rdme_ xkeysib- shippo_live_ shippo_test_ duffel_live_ duffel_test_ FLWSECK EZAK EZTK p8e- fio-u-", urlSafe, 32, ifGenerated},
	// age
	{"AGE-SECRET-KEY-1", upperAlnum, 40, certain},
})

func indexShapes(families []shape) *[256][]shape {
	var index [256][]shape
	for _, family := range families {
		for prefix := range strings.FieldsSeq(family.prefix) {
			family.prefix = prefix
			index[prefix[0]] = append(index[prefix[0]], family)
		}
	}
	return &index
}

// sampleLen is how much of a token is read to decide whether it is one.
const sampleLen = 64

func prefixedToken(text string, i int) match {
	for _, s := range shapesByFirstByte[text[i]] {
		if !strings.HasPrefix(text[i:], s.prefix) {
			continue
		}
		start := i + len(s.prefix)
		sample := text[start:s.body.endWithin(text, start, sampleLen)]
		if len(sample) >= s.minBody && (s.certain || looksGenerated(sample)) {
			return secret(i, tokenEnd(text, start, s.body))
		}
	}
	return match{}
}

// tokenEnd leaves the full stop of the sentence that a token ends.
func tokenEnd(text string, start int, body *charset) int {
	return start + len(strings.TrimRight(text[start:body.end(text, start)], "."))
}

// jwt finds signed and encrypted JSON Web Tokens. "eyJ" is `{"` in base64.
func jwt(text string, i int) match {
	const minHeader, maxHeader, minLen = 10, 1024, 30
	if !strings.HasPrefix(text[i:], "eyJ") {
		return match{}
	}
	dot := urlSafe.endWithin(text, i, maxHeader)
	if dot-i < minHeader || !strings.HasPrefix(text[dot:], ".") || dotted.endWithin(text, i, minLen) < i+minLen {
		return match{}
	}
	return secret(i, tokenEnd(text, i, dotted))
}

// botToken finds Telegram's "<bot id>:AA<secret>", also inside an API URL.
func botToken(text string, i int) match {
	const minID, maxID, minSecret = 8, 12, 32
	if strings.HasPrefix(text[i:], "bot") {
		i += len("bot")
	}
	colon := digits.endWithin(text, i, maxID)
	if colon-i < minID || !strings.HasPrefix(text[colon:], ":AA") {
		return match{}
	}
	if end := urlSafe.end(text, colon+1); end-colon > minSecret {
		return secret(i, end)
	}
	return match{}
}

var armorLabel = charsetOf(upperBytes + digitBytes + " ")

// privateKey finds a PEM, OpenSSH or PGP block. One that was pasted without its
// last line is removed as far as it looks like a key.
func privateKey(text string, i int) match {
	const begin, dashes, maxLabel = "-----BEGIN ", "-----", 48
	if !strings.HasPrefix(text[i:], begin) {
		return match{}
	}
	labelEnd := armorLabel.endWithin(text, i+len(begin), maxLabel)
	label := text[i+len(begin) : labelEnd]
	if !strings.Contains(label, "PRIVATE KEY") || !strings.HasPrefix(text[labelEnd:], dashes) {
		return match{}
	}
	body := labelEnd + len(dashes)
	inside, _, _ := strings.Cut(text[body:], dashes)
	if footer := dashes + "END " + label + dashes; strings.HasPrefix(text[body+len(inside):], footer) {
		return secret(i, body+len(inside)+len(footer))
	}
	if end := keyLinesEnd(text, body); end > body {
		return secret(i, end)
	}
	return match{}
}

var lineBreaks = charsetOf(" \t\r\n>")

// keyLinesEnd returns the end of the base64 lines, and the headers of an
// encrypted key, that start at i.
func keyLinesEnd(text string, i int) int {
	const minLine = 16
	for end := i; ; end = i {
		for i = lineBreaks.end(text, i); strings.HasPrefix(text[i:], `\n`); {
			i += len(`\n`)
		}
		if rest := text[i:]; strings.HasPrefix(rest, "Proc-Type: ") || strings.HasPrefix(rest, "DEK-Info: ") {
			i = unquoted.end(text, i+strings.IndexByte(rest, ' ')+1)
			continue
		}
		start := i
		if i = base64.end(text, i); i-start < minLine {
			return end
		}
	}
}

var (
	authority = allBut("/\"'`<>\\")
	urlPath   = charsetOf(alnumBytes + "_-/")

	// webhooks are URLs whose path is the credential.
	webhooks = []string{
		"hooks.slack.com/services/", "hooks.slack.com/workflows/", "hooks.slack.com/triggers/",
		"discord.com/api/webhooks/", "discordapp.com/api/webhooks/",
	}
)

// urlSecret finds the password, or the token that stands for a user, in the URL
// whose authority starts at i.
func urlSecret(text string, i int) match {
	const minToken = 20
	for _, hook := range webhooks {
		if start := i + len(hook); strings.HasPrefix(text[i:], hook) {
			return secret(start, urlPath.end(text, start))
		}
	}
	// People paste passwords with "@" unescaped, so the last one ends the password.
	at := strings.LastIndexByte(text[i:authority.end(text, i)], '@')
	if at < 0 {
		return match{}
	}
	user, password, hasPassword := strings.Cut(text[i:i+at], ":")
	switch {
	case len(user) >= minToken && urlSafe.coversAll(user) && looksGenerated(user):
		return secret(i, i+at)
	case hasPassword && !strings.ContainsAny(user, "?#") && !isPlaceholder(password):
		return secret(i+len(user)+1, i+at)
	}
	return match{}
}
