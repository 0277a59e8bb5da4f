package scrub_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/threadkeep/threadkeep/internal/scrub"
)

// Secrets are built from parts, so that no scanner takes this file for a leak.
func body(n int) string { return strings.Repeat("aB3dE5gH7jK9mN1pQ", n)[:n] }

func armor(edge, label string) string { return "-----" + edge + " " + label + "-----" }

func keys() []string {
	keys := []string{
		"AK" + "IA" + strings.ToUpper(body(16)),
		"ey" + "J" + body(20) + ".ey" + "J" + body(40) + "." + body(43),
		"S" + "G." + body(22) + "." + body(43),
		"123456789:" + "AA" + body(33),
		"sk-" + "lf-" + "1b4e28ba-2fa1-11d2-883f-0016d3cca427",
		"AGE-SECRET-" + "KEY-1" + strings.ToUpper(body(58)),
	}
	for prefix := range strings.FieldsSeq(`tk_ sk- sk-ant-api03- sk-proj- sk_live_ whsec_ ghp_ github_pat_ glpat- xoxb- hf_
		AIza ya29. npm_ pypi- gsk_ xai- dop_v1_ shpat_ hvs.`) {
		keys = append(keys, prefix+body(40))
	}
	return keys
}

func TestKeysAreRemovedWhereverTheyStand(t *testing.T) {
	t.Parallel()
	for _, key := range keys() {
		for _, frame := range []string{
			"%s", "Use %s.", "(%s)", `{"k":"%s"}`, `log\n%s\n`, "https://x.test/?q%%3D%s&a=1", "密钥是%s。", "`%s`", "old_%s next",
		} {
			require.Equal(t, fmt.Sprintf(frame, scrub.Redacted), scrub.Credentials(fmt.Sprintf(frame, key)))
		}
	}
}

func TestASecretIsRemovedAndItsNameStays(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ frame, secret string }{
		{"- name: DB_PASSWORD\n  value: %s\n- name: DB_HOST\n  value: db1", "swordfish"},
		{"- name: API_TOKEN\r\n  value: \"%s\"", "abc"},
		{`{"name": "DB_PASSWORD", "value": "%s"}`, "abc"},
		{`<add key="SmtpPassword" value="%s"/>`, "abc"},
		{"password=%s", "密碼123"},
		{"password: %s\n", "super_secret"},
		{`secret: "%s"`, "hunter2"},
		{"PASSWORD_PROD=%s", "swordfish"},
		{"DB_PASSWORD_2=%s", "swordfish"},
		{"DB_PASSWORD_EU_WEST=%s", "hunter2"},
		{"apiKeyStaging: %s", "abc123"},
		{"GRAFANA_PASS=%s", "hunter2"},
		{"mysql -u root -p%s shop", "SECRET"},
		{"mysqldump -p'%s' shop", "a b"},
		{"sshpass -p %s ssh -p 2222 host", "abc"},
		{"ENV DB_PASS %s", "Zq8vLm3xT9wK"},
		{"setx MYSQL_PWD %s", "Zq8vLm3xT9wK"},
		{"$p = ConvertTo-SecureString '%s' -AsPlainText -Force", "swordfish"},
		{`ConvertTo-SecureString -String "%s" -AsPlainText`, "Zq8vLm3xT9wK"},
		{`source.setPassword("%s");`, "hunter2!"},
		{`Client.builder().apiKey("%s").build()`, "Zq8vLm3xT9wK"},
		{`user.set_password('%s')`, "Zq8vLm3xT9wK"},
		{"docker login -u ann -p %s", "abc"},
		{"redis-cli -h cache -a %s ping", "abc"},
		{`password: str = "%s"`, "abc"},
		{`api_key: Optional[str] = "%s"`, "abc"},
		{`const password: string = '%s';`, "abc"},
		{`var password string = "%s"`, "abc"},
		{`openai_key = "%s"`, "abc123def"},
		{`weatherKey = "%s"`, body(32)},
		{"APP_KEY=%s", "base64:" + body(43) + "="},
		{"define('DB_PASSWORD', '%s');", "swordfish"},
		{`define( "AUTH_SECRET", "%s" );`, "a b"},
		{`props.put("password", "%s")`, "hunter2"},
		{"AWS Secret Access Key [None]: %s\nDefault region name [None]: eu-west-1", "/" + body(20) + "/" + body(18)},
		{"aws configure set aws_secret_access_key %s", body(40)},
		{"ENV DB_PASSWORD %s", "hunter2"},
		{"machine x.test login ann password %s", "hunter2"},
		{"create user app identified by '%s';", "abc"},
		{"identified by '%s'", "hunter2"},
		{"ALTER USER app IDENTIFIED WITH mysql_native_password BY '%s';", "abc"},
		{"Mein Passwort ist %s.", "hunter2"},
		{"Mi contraseña es %s", "hunter2"},
		{"Mon mot de passe est %s", "hunter2"},
		{"我的密码是%s请保存", "hunter2"},
		{"A minha senha é %s", "hunter2"},
		{"パスワードは%sです", "hunter2"},
		{"비밀번호는 %s입니다", "hunter2"},
		{"мой пароль %s", "hunter2"},
		{"password=%s", "swordfish"},
		{"password=%s and then log in", "swordfish"},
		{"Password: %s\nUser: ann", "swordfish"},
		{"password: %s works on staging", "hunter2"},
		{"**Password:** %s", "hunter2"},
		{"export DB_PASSWORD='%s'", "two words"},
		{"PGPASSWORD=%s psql", "p&ss;w0rd!"},
		{"password=%s", "ab(9x"},
		{"DB_PASS=%s", "$ecr3t"},
		{`{"password": "%s", "user": "ann"}`, `a\"b`},
		{`{\"clientSecret\":\"%s\"}`, "abc"},
		{`config["api_key"] = "%s"`, "abc"},
		{`'password' => '%s',`, "abc"},
		{`password := "%s"`, "abc"},
		{"Server=db;Pwd=%s;Port=5432", "abc"},
		{"https://x.test/cb?access_token=%s&state=1", "abc"},
		{"https://x.test/blob?sig=%s&se=2026", body(40)},
		{"aws_secret_access_key = %s", body(20) + "/+" + body(18)},
		{"AWS_SESSION_TOKEN=%s", body(900)},
		{"INTERNAL_TOKEN=%s", "plain"},
		{"token: %s", body(32)},
		{"X-Api-Key: %s", body(12)},
		{"API key: %s", "abc123"},
		{"<password>%s</password>", "abc"},
		{"密码：%s，请保存", "abc123"},
		{"My password is %s.", "hunter2"},
		{"My password is %s, keep it safe", "Tr0ub4dor&3"},
		{"the password is %s", "correct-horse-battery-staple"},
		{`The wifi password is "%s".`, "open sesame"},
		{"The password for the staging database is %s", "hunter2"},
		{"I changed the password to %s yesterday", "hunter2"},
		{"our API key is %s", body(32)},
		{"CREATE ROLE app PASSWORD '%s';", "abc"},
		{"CREATE USER app IDENTIFIED BY '%s';", "abc"},
		{"mysql --password %s --host db", "abc"},
		{"curl -u ann:%s https://x.test", "abc"},
		{"Authorization: Bearer %s", "abc"},
		{"send bearer %s.", body(30)},
		{"Authorization: Basic %s", "YW5u" + "OmFiYw=="},
		{"postgres://app:%s@db:5432/app", "p@ss:w#rd"},
		{"redis://:%s@cache", "abc"},
		{"https://%s@git.test/repo", body(40)},
		{"https://hooks.slack.com/" + "services/%s", "T01/B02/" + body(24)},
	} {
		require.Equal(t, fmt.Sprintf(c.frame, scrub.Redacted), scrub.Credentials(fmt.Sprintf(c.frame, c.secret)))
	}
}

func TestPrivateKeysAreRemovedWholeOrCutShort(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"", "RSA ", "OPENSSH ", "ENCRYPTED "} {
		for _, newline := range []string{"\n", "\r\n", `\n`, " "} {
			label := kind + "PRIVATE KEY"
			head := strings.Join([]string{armor("BEGIN", label), "Proc-Type: 4,ENCRYPTED", body(64), body(64)}, newline)
			whole := head + newline + "Zg==" + newline + armor("END", label)
			for _, key := range []string{whole, head} {
				require.Equal(t, "Here:\n[REDACTED]\nIs it valid?", scrub.Credentials("Here:\n"+key+"\nIs it valid?"))
			}
		}
	}
}

var ordinary = []string{
	"TESTS_PASS 120", "Set DB_PASS before you start.", `ConvertTo-SecureString "$plain" -AsPlainText`, "ConvertTo-SecureString's flags",
	`getSecret("db-main-2")`, `prompts.password("Enter it again, 2 of 2")`, `form.password("password")`,
	`Errorf("password: %q", p); Key{SecretKey: []byte{1}, ClientSecret: clientSecret, A: 1}; User(password=hashed_password) password= port=`,
	"Set the high-pass: 80Hz, low_pass=12000, tests_pass: 120, bus-pass:expiry, season-pass: 2025, QA_PASS=120, compiler_pass: inline",
	"MAX_TOKEN=4096 EOS_TOKEN=end next_page_token=CiAKGjBpNDd2Nmp2Zml2cXRw NEXT_PAGE_TOKEN=abc continuationToken: 9fceb02d0ae598e95dc970b7",
	"pwd: /home/ann\nOLD_PWD=~/src\nprivate_key: ./certs/server2.pem",
	"I moved my password to 1Password, and sent the password to ann2024. The password is SHA-256 hashed. The password is Blake2b hashed.",
	"忘记密码：请联系管理员 パスワード：管理者に連絡 Забыли пароль: обратитесь к администратору 我的密码是什么",
	"PASSWORD_MIN_LENGTH=12 PASSWORD_FILE=db2.txt password_rotation: 90days PASSWORD_AUTH=enabled secret_name: prod-db-01",
	"- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db\n- name: PORT\n  value: 5432",
	"mysql -u root -p shop; mkdir -pv a; docker run --name mysql -p3306:3306 mysql; docker run --name mongo -p 27017:27017",
	`Each row is identified by 'user_id'. fields("password", "email") password: SecretStr = Field()`,
	"I forgot my password: can you reset it?",
	"The password is wrong, and the password is case-sensitive. The password is 12 characters long.",
	"Here's a secret: nobody reads the docs. The secret is patience. The key is to start early.",
	"The bearer of bad news has a basic understanding. Basic authentication is off.",
	"commit 9fceb02d0ae598e95dc970b74767f19372d61af8, sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
	"chat-0198c5f2-7b1a-7c3e-9f00-4111111111111111 and 550e8400-e29b-41d4-a716-446655440000",
	"v1.26.8, react@18.2.0, 10.200.100.1000, 192.168.1.10:5432, 2026-03-14T09:26:53+05:30, 1767225600000",
	"sk-learn-pipeline-with-cross-validation, task-1234567890abcdefghijklmn, npm_config_registry, hf_hub_download",
	"max_tokens=500 token: 42 tokenizer=bert compass=north bypass: true key=value pass: 12",
	"cacheKey: 9fceb02d0ae598e95dc970b7 idempotency_key=9fceb02d0ae598e95dc970b7",
	`password = os.Getenv("DB_PASSWORD"); password: string; if password == other {`,
	"password: req.body.password, PASSWORD=$DB_PASSWORD api_key=${KEY} password=<yours> password: ********",
	"password = db.Column(db.String(120)), password = argon2.hash(given)\nPassword: [Your password]",
	"Authorization: Bearer $TOKEN, PWD=/home/ann, use the --password flag to set it",
	"https://example.test:8080/a@b ssh://git@host/repo git@github.com:a/b.git docker run -u 1000:1000",
	armor("BEGIN", "PUBLIC KEY") + "\n" + body(64) + "\n" + armor("END", "PUBLIC KEY"),
	"It starts with " + armor("BEGIN", "PRIVATE KEY") + " as usual.",
	"我们下周做数据库迁移。 Order 4111111111111112 cost 1,234,567.89, pi is 3.141592653589793, up +12.5",
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, text := range ordinary {
		require.Equal(t, text, scrub.Personal(text))
	}
}

func TestOnlyPersonalRemovesContactAndCardDetails(t *testing.T) {
	t.Parallel()
	for marker, details := range map[string][]string{
		scrub.Email: {"ann@example.test", "ann.lee+work@mail.example.co.uk"},
		scrub.Phone: {"+1 (415) 555-0132", "+442079460958", "+49 30 901820", "(415) 555-0132", "415-555-0132", "020 7946 0958"},
		scrub.Card:  {"4111 1111 1111 1111", "5555-5555-5555-4444", "378282246310005"},
	} {
		for _, detail := range details {
			text := "Use " + detail + ". Thanks"
			require.Equal(t, "Use "+marker+". Thanks", scrub.Personal(text))
			require.Equal(t, text, scrub.Credentials(text))
		}
	}
	require.Equal(t, "[EMAIL] password=[REDACTED]", scrub.Personal("ann@example.test password=abc"))
}

func requireIdempotent(t *testing.T, text string) {
	t.Helper()
	for _, clean := range []func(string) string{scrub.Credentials, scrub.Personal} {
		once := clean(text)
		require.Equal(t, once, clean(once), "from %q", text)
	}
}

func TestScrubbingTwiceChangesNothing(t *testing.T) {
	t.Parallel()
	pieces := append([]string{" ", "\n", " is ", "curl -u ", "Bearer ", scrub.Redacted, scrub.Email, armor("BEGIN", "PRIVATE KEY")}, keys()[:8]...)
	pieces = append(pieces, strings.Fields(`password token --password = : :// @ " ' \ < > </ ] & . a.test abc1 +1 415-555-0132 ：`)...)
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var text strings.Builder
		for range random.IntN(12) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		requireIdempotent(t, text.String())
	}
}

func FuzzScrubbingIsIdempotent(f *testing.F) {
	for _, text := range append(keys(), ordinary...) {
		f.Add(text)
	}
	f.Fuzz(requireIdempotent)
}

func BenchmarkCredentials(b *testing.B) {
	for name, unit := range map[string]string{
		"prose":          "We agreed to move the launch to Friday, since the review is not done: is that fine? ",
		"mixed":          strings.Join(ordinary, "\n") + strings.Join(keys(), " "),
		"hostile prefix": "sk-",
		"hostile pairs":  "token=",
		"hostile jwt":    "eyJ-",
		"hostile armor":  armor("BEGIN", "PRIVATE KEY"),
	} {
		text := strings.Repeat(unit, 1<<20/len(unit))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				scrub.Credentials(text)
			}
		})
	}
}
