package scrub

import (
	"slices"
	"strings"
)

const (
	maxName  = 64
	maxValue = 256
	maxGap   = 8
)

var (
	// nonValues follow "password:" in schemas, forms and error messages.
	nonValues = strings.Fields(`true false null nil none undefined yes no string str text bytes int bool boolean any
		required optional missing invalid incorrect wrong empty unset hidden redacted unknown changed expired reset
		password secret bearer basic await new self this secretstr 1password lastpass bitwarden keepass keepassxc
		md5 sha1 sha-1 sha256 sha-256 sha512 sha-512 aes256 aes-128 aes-256 argon2 argon2id pbkdf2 bcrypt scrypt base64 utf-8 utf8`)
	// typeNames may stand between a name and its "=" in a declaration.
	typeNames = []string{": str", ": string", ": String", ": &str", ": SecretStr", ": Optional[str]", ": str | None", ": String?", " string"}

	// nameCloser is what may stand between a name and its "=": config["password"] = ...
	nameCloser = charsetOf(" \t\"'`]\\*")
	unquoted   = allBut("\"'`\\")
)

// labelBefore judges the name that a sign belongs to, and returns where that name ends.
func labelBefore(text string, sign int) (level sensitivity, nameEnd int) {
	head := text[:blanks.startWithin(text, sign, maxGap)]
	if text[sign] == '=' {
		for _, typeName := range typeNames {
			head = strings.TrimSuffix(head, typeName)
		}
	} else if open := strings.LastIndex(head[max(0, len(head)-maxName):], " ["); open >= 0 && strings.HasSuffix(head, "]") {
		// A prompt shows its default: "AWS Secret Access Key [None]:".
		head = head[:max(0, len(head)-maxName)+open]
	}
	nameEnd = nameCloser.startWithin(text, len(head), maxGap)
	start := nameBytes.startWithin(text, nameEnd, maxName)
	if strings.EqualFold(text[start:nameEnd], "value") {
		// The name is the field before: Kubernetes' "name: DB_PASSWORD", or key="Password" in XML.
		before := strings.TrimSuffix(text[:fieldGap.startWithin(text, start, maxName)], `\n`)
		return sensitivityBefore(text, fieldGap.startWithin(text, len(before), maxGap)), nameEnd
	}
	return sensitivityBefore(text, nameEnd), nameEnd
}

var fieldGap = charsetOf(" \t\r\n\"',\\")

// argumentSecret finds the value in define('DB_PASSWORD', 'value'), given the position of the comma.
func argumentSecret(text string, comma int) match {
	if comma == 0 || text[comma-1] != '"' && text[comma-1] != '\'' {
		return match{}
	}
	start := nameBytes.startWithin(text, comma-1, maxName)
	if start < 2 || text[start-1] != text[comma-1] || !strings.HasSuffix(text[:blanks.startWithin(text, start-1, 1)], "(") {
		return match{}
	}
	level := sensitivityBefore(text, comma-1)
	if lowers.count(text[start:comma]) > 0 {
		level = min(level, likely) // It may be a list of fields.
	}
	if v := valueAt(text, blanks.endWithin(text, comma+1, maxGap)); v.quoted && v.isSecret(level) && judgeName(v.String()) == harmless {
		return secret(v.start, v.end)
	}
	return match{}
}

// setterSecret finds the value in setPassword("value") and builder.apiKey("value"), given the position of the bracket.
func setterSecret(text string, open int) match {
	if open+1 == len(text) || text[open+1] != '"' && text[open+1] != '\'' {
		return match{}
	}
	// Other verbs, as in getSecret("db-2"), take the name of a secret.
	name := strings.ToLower(separators.Replace(text[nameBytes.startWithin(text, open, maxName):open]))
	name = strings.TrimPrefix(strings.TrimPrefix(name, "set"), "with")
	if name == "secret" || !slices.Contains(sensitiveEndings, name) {
		return match{}
	}
	if v := valueAt(text, open+1); v.isSecret(likely) && !strings.Contains(v.String(), " ") {
		return secret(v.start, v.end)
	}
	return match{}
}

// pairedSecret finds the value in name=value, "name": "value", name => value
// and <name>value</name>, given the position of the sign.
func pairedSecret(text string, sign int) match {
	level, nameEnd := labelBefore(text, sign)
	if level == harmless {
		return match{}
	}
	rest := text[sign:]
	start := sign + 1
	switch {
	case strings.HasPrefix(rest, "=="), strings.HasPrefix(rest, "::"):
		return match{}
	case rest[0] == '>':
		return elementSecret(text, sign, level)
	case strings.HasPrefix(rest, ":="), strings.HasPrefix(rest, "=>"):
		start++
	case strings.HasPrefix(rest, ":** "): // a bold label in Markdown
		start += len("**")
	case strings.HasPrefix(rest, "："):
		start = sign + len("：")
	}
	valueStart := blanks.end(text, start)
	// A tight "=" is configuration. Anything looser may be prose or code.
	tight := rest[0] == '=' && nameEnd == sign && valueStart == start
	v := valueAt(text, valueStart)
	if rest[0] == '=' && nameEnd == sign && !tight && !v.quoted && strings.HasSuffix(v.String(), "=") && !looksGenerated(v.String()) {
		return match{} // An empty value, and then the next pair.
	}
	if v.isSecret(level) && (v.quoted || tight || !v.isWord() || v.endsClause()) {
		return secret(v.start, v.end)
	}
	return match{}
}

func elementSecret(text string, sign int, level sensitivity) match {
	open := nameBytes.startWithin(text, sign, maxName)
	if open == 0 || text[open-1] != '<' {
		return match{}
	}
	inner, _, closed := strings.Cut(text[sign+1:min(len(text), sign+maxValue)], "</"+text[open:sign])
	if v := (value{text, sign + 1, sign + 1 + len(inner), true}); closed && v.isSecret(level) {
		return secret(v.start, v.end)
	}
	return match{}
}

// passwordFlags lists the commands that take a password after a short flag.
var passwordFlags = map[string][]string{
	"-p": {"sshpass", "docker login", "podman login", "mongo", "az login"},
	"-P": {"sqlcmd"},
	"-a": {"redis-cli", "valkey-cli"},
}

// inCommand reports whether one of the commands stands before i, with no other between.
func inCommand(text string, i int, commands ...string) bool {
	line := text[max(0, i-maxValue):i]
	line = line[strings.LastIndexAny(strings.ReplaceAll(line, "\\\n", "  "), "\n|;&")+1:]
	return slices.ContainsFunc(commands, func(command string) bool { return strings.Contains(line, command) })
}

// flagSecret finds the value in "--password value" and "mysql -pvalue", and the password in curl's "-u user:password".
func flagSecret(text string, i int) match {
	if i > 0 && !blanks[text[i-1]] {
		return match{}
	}
	if strings.HasPrefix(text[i:], "-p") && inCommand(text, i, "mysql ", "mysqldump ", "mysqladmin ", "mariadb ", "mariadb-dump ") {
		if v := valueAt(text, i+len("-p")); !isPlaceholder(v.String()) && !v.isPorts() {
			return secret(v.start, v.end)
		}
	}
	flagEnd := nameBytes.endWithin(text, i, maxName)
	if !blanks.at(text, flagEnd) {
		return match{}
	}
	flag, v := text[i:flagEnd], valueAt(text, flagEnd+1)
	switch {
	case flag == "-u" || flag == "--user":
		user, password, _ := strings.Cut(v.String(), ":")
		if strings.Contains(text[max(0, i-maxValue):i], "curl ") && !isPlaceholder(password) {
			return secret(v.start+len(user)+1, v.end)
		}
	case passwordFlags[flag] != nil:
		// sshpass takes its own flags first, and a later -p is the port of ssh.
		if inCommand(text, i, passwordFlags[flag]...) && !inCommand(text, i, " ssh ", "docker run", "mkdir") &&
			v.isSecret(sensitive) && !v.isPorts() && !strings.HasPrefix(v.String(), "-") {
			return secret(v.start, v.end)
		}
	case strings.HasPrefix(flag, "--") && !strings.HasPrefix(v.String(), "-"):
		if v.isSecret(sensitivityBefore(text, flagEnd)) && (v.quoted || !v.isWord() || v.endsClause()) {
			return secret(v.start, v.end)
		}
	}
	return match{}
}
