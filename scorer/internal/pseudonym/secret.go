package pseudonym

import (
	"regexp"
	"slices"
	"strings"
)

const (
	secretWord = `(?:pass(?:word|wd|phrase)|\b(?:new|admin|user)?pass|pwd|secret|token|api[_ -]?key|private[_-]?key|(?:secret|access|account)[_-]?key|credentials?|nt(?:lm)?[_ -]?hash|authorization|cookie)`
	value      = `("[^"\n]+"|'[^'\n]+'|[^\s"']+)`
	// unusual is a value that is quoted or is no ordinary word, which prose needs to tell it from "the password is weak".
	unusual = `("[^"\n]+"|'[^'\n]+'|` + "`[^`\\n]+`" + `|[^\s"']*[0-9!#$%&*+@^](?:[^\s"']*[^\s"'.,;)])?)`
)

var (
	// secretKey matches the name of a field or flag whose value is a secret.
	secretKey = regexp.MustCompile(`(?i)` + secretWord + `$`)

	// Each pattern's match, or its group, is a secret.
	secretPatterns = []*regexp.Regexp{
		regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(?:.*?-----END [A-Z ]*PRIVATE KEY-----|.*)`),
		regexp.MustCompile(`\$(?:1|2[abxy]?|5|6|7|y|gy|argon2i?d?)\$[./A-Za-z0-9$=,+]{8,}`),
		regexp.MustCompile(`eyJ[\w-]{5,}\.[\w-]{5,}\.[\w-]*`),
		regexp.MustCompile(`\b(?:(?:AKIA|ASIA)[0-9A-Z]{16}|gh[pousr]_\w{20,}|sk-[\w-]{20,}|xox[abprs]-[\w-]{10,})`),
		regexp.MustCompile(`\b(?:(?:github_pat_|glpat-|AIza|[sr]k_(?:live|test)_)[\w-]{20,}|(?:hf|npm)_[A-Za-z0-9]{30,})`),
		// labctl's own: a range's passwords, the gateway's tokens, a sensor's token and a console's link.
		regexp.MustCompile(`Z-9x[0-9a-f]{24}|labctl_[A-Z2-7]{26}`),
		regexp.MustCompile(`[\w-]\.[\w-]+\.([0-9a-f]{64})\b`),
		regexp.MustCompile(`/join/([A-Z2-7]{26})`),
		regexp.MustCompile(`(?i)\bcookie: *([^\r\n"']+)`),
		regexp.MustCompile(`(?i)(?:\bbearer[ :=]+|authorization["':= ]+(?:basic|apikey|token|ntlm|negotiate|digest) +)([\w.~+/=-]{6,})`),
		regexp.MustCompile(`(?i)` + secretWord + `\\?["'*]*[ \t]*(?:=>|:=|[=:]|%3[ad])(?:\*\*)?[ \t]*\\?` + value),
		regexp.MustCompile(`(?i)<[\w:]*` + secretWord + `>(?:\s*<value>)?([^<]+)<`),
		regexp.MustCompile(`(?i)\bnet1?(?:\.exe)? +(?:user +\S+|use .*?/user:\S+) +("[^"\n]+"|[^\s"'/*][^\s"']*)`),
		regexp.MustCompile(`[\w$.-]+:([^\s"'|]+)["']? *\| *(?:sudo +)?chpasswd`),
		regexp.MustCompile(`(?i)(?:samba-tool +user +(?:create|add) +\S+|\bldap\w+ [^\n]*?-w|\bredis-cli [^\n]*?-a|\bpsexec\S* [^\n]*?-p|\s/(?:rp|pass)) +("[^"\n]+"|'[^'\n]+'|[^\s"'-][^\s"']*)`),
		regexp.MustCompile(`(?i)(?:^|\s)--?[\w-]*` + secretWord + ` +` + value),
		regexp.MustCompile(`(?i)(?:sshpass +-p *|\bmysql\w* (?:[^\n]* )?-p|ConvertTo-SecureString +(?:-String +)?)` + value),
		regexp.MustCompile(`(?:^|\s)(?:-U *|--user[ =]|-u +)[^\s%:]+[%:]` + value),
		regexp.MustCompile(`:\]?//\]?[^\s/:@]+:\]?([^\s/@]+?)(?:@|(?i:` + defangedAt + `))`),
	}
	// prosePatterns find a secret in a sentence, where a host or a user may stand in the same place.
	prosePatterns = []*regexp.Regexp{
		regexp.MustCompile(`(?i)` + secretWord + `(?: (?:for|of) \S+)?(?: (?:is|was|(?:is |was )?(?:set|reset|changed) to))(?: now)?:? +` + unusual),
		regexp.MustCompile(`(?i)\b(?:password|passphrase|token)(?: (?:for|of) \S+:)? +` + unusual),
	}
)

// AddSecrets makes secrets known, so that they are redacted wherever they stand.
func (m *Masker) AddSecrets(secrets ...string) {
	for _, secret := range secrets {
		if secret != "" {
			m.secrets[secret] = true
		}
	}
}

// learnSecret remembers a value found in a secret's place, unless it could be
// an ordinary word or a path, as in "password: expired" and "PWD=/home".
func (m *Masker) learnSecret(found string) {
	found = strings.Trim(found, `"'\`)
	if len(found) >= 8 && len(found) <= maxName && found[0] != '/' && strings.ContainsAny(found, "0123456789!#$%&*+@^") {
		m.AddSecrets(found)
	}
}

func (m *Masker) learnSecrets(text string) {
	for _, pattern := range slices.Concat(secretPatterns, prosePatterns) {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			m.learnSecret(match[len(match)-1])
		}
	}
}

const redactedPrefix = "[redacted-"

// redacted keeps a keyed tag, so that two secrets do not become one.
func (m *Masker) redacted(secret string) string {
	return redactedPrefix + m.tag("secret", strings.Trim(secret, `"'\`)) + "]"
}

func (m *Masker) redact(text string) string {
	hide := func(pattern *regexp.Regexp, spareNames bool) {
		text = replace(pattern, text, func(start, end int) string {
			found := text[start:end]
			if strings.HasPrefix(found, redactedPrefix) || spareNames && m.kinds[strings.ToLower(strings.Trim(found, "\"'`"))] != "" {
				return found
			}
			return m.redacted(found)
		})
	}
	if m.literals == nil && len(m.secrets) > 0 {
		m.literals = regexp.MustCompile(strings.Join(quoted(m.secrets), "|"))
		m.literals.Longest()
	}
	for _, pattern := range secretPatterns {
		hide(pattern, false)
	}
	for _, pattern := range prosePatterns {
		hide(pattern, true)
	}
	if m.literals != nil {
		hide(m.literals, true)
	}
	return text
}
