// Package pseudonym replaces names and addresses with keyed, consistent
// stand-ins, and redacts secrets. Equal texts stay equal and different texts
// stay different, so whatever compares them gives the same answer afterwards.
package pseudonym

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Masker rewrites text. It must learn every name and secret before it masks
// anything. It is not safe for concurrent use.
type Masker struct {
	key      []byte
	reserved map[string]bool
	kinds    map[string]string // by name, in lower case
	secrets  map[string]bool
	subnets  map[[3]byte]uint32

	names, literals *regexp.Regexp // compiled on first use
	masked          map[string]string
}

// New returns a Masker. A text that equals one of reserved is never changed.
func New(key []byte, reserved []string) *Masker {
	m := &Masker{
		key: key, reserved: map[string]bool{}, kinds: map[string]string{}, secrets: map[string]bool{},
		subnets: map[[3]byte]uint32{}, masked: map[string]string{},
	}
	for _, word := range reserved {
		m.reserved[word] = true
	}
	return m
}

// maxName keeps a paragraph that was passed as a host out of the pattern.
const maxName = 255

// AddNames makes names known. Their stand-ins begin with the first kind given.
func (m *Masker) AddNames(kind string, names ...string) {
	for _, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		if len(name) > 1 && len(name) <= maxName && strings.ContainsFunc(name, unicode.IsLetter) && !m.reserved[name] && !isAddress(name) {
			m.kinds[name] = cmp.Or(m.kinds[name], kind)
		}
	}
}

// Text returns text with its secrets, addresses and names replaced.
func (m *Masker) Text(text string) string {
	if m.reserved[text] || digest.MatchString(text) {
		return text
	}
	masked, ok := m.masked[text]
	if !ok {
		masked = m.maskSpellings(m.redact(text))
		m.masked[text] = masked
	}
	return masked
}

// suffixes end the domain names that are found without being known. Country
// codes that are also file extensions, such as sh and py, are left out.
const suffixes = `com|net|org|edu|gov|mil|int|info|biz|io|ai|dev|app|cloud|xyz|top|test|example|invalid|local|lan|corp|home|internal|` +
	`au|br|ca|ch|cn|co|de|dk|es|eu|fi|fr|ie|il|it|jp|kr|nl|no|nz|ru|se|sg|tw|ua|uk|us|za`

var (
	digest     = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	keptSuffix = regexp.MustCompile(`(?i)^(` + suffixes + `|csv|txt|sh|ps1)$`)
)

func (m *Masker) maskNames(text string) string {
	if m.names == nil {
		const mailOrDomain = `[a-z0-9._+-]+@(?:[a-z0-9-]+\.)+[a-z]{2,}|(?:[a-z0-9-]+\.)+(?:` + suffixes + `)\b`
		m.names = regexp.MustCompile(`(?i)` + strings.Join(append(quoted(m.kinds), mailOrDomain), "|"))
		m.names.Longest()
	}
	return replace(m.names, text, func(start, end int) string {
		name := text[start:end]
		// A name like ws01 is replaced even within a longer word. One that
		// could be part of an ordinary word, like gw or corp, only on its own.
		ordinary := len(name) < 4 || !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) })
		if ordinary && insideWord(text, start, end) {
			return name
		}
		user, domain, isMail := strings.Cut(name, "@")
		if isMail {
			return m.dotted(user) + "@" + m.dotted(domain)
		}
		return m.dotted(name)
	})
}

func quoted[V any](set map[string]V) []string {
	patterns := slices.Sorted(maps.Keys(set))
	for i, text := range patterns {
		patterns[i] = regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD"))
	}
	return patterns
}

// replace substitutes each match, or its first group if it has one.
func replace(pattern *regexp.Regexp, text string, with func(start, end int) string) string {
	var b strings.Builder
	done := 0
	for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
		if len(match) > 2 {
			match = match[2:]
		}
		b.WriteString(text[done:match[0]] + with(match[0], match[1]))
		done = match[1]
	}
	return b.String() + text[done:]
}

// escape matches the end of text that is escaped white space or punctuation,
// whose last letter does not begin a word.
var escape = regexp.MustCompile(`(\\[nrt]|\\u[0-9a-fA-F]{4}|%[0-9a-fA-F]{2})$`)

// insideWord looks at ASCII alone, as some scripts put no spaces between words.
func insideWord(text string, start, end int) bool {
	letter := func(i int) bool {
		return i >= 0 && i < len(text) && text[i] < utf8.RuneSelf && unicode.IsLetter(rune(text[i]))
	}
	return letter(end) || letter(start-1) && !escape.MatchString(text[max(0, start-6):start])
}

// dotted replaces each label apart, so that a host stays within its domain.
func (m *Masker) dotted(name string) string {
	labels := strings.Split(name, ".")
	for i, label := range labels {
		if last := i > 0 && i == len(labels)-1; label != "" && (!last || !keptSuffix.MatchString(label)) {
			labels[i] = m.label(label)
		}
	}
	return strings.Join(labels, ".")
}

// label gives spellings that differ only in case stand-ins that do too, since
// OpenSec tells them apart and task checks do not.
func (m *Masker) label(label string) string {
	lower := strings.ToLower(label)
	standIn := []byte(cmp.Or(m.kinds[lower], "name") + "-" + m.tag("name", lower))
	switch label {
	case lower:
		return string(standIn)
	case strings.ToUpper(label):
		return strings.ToUpper(string(standIn))
	}
	for i, bits := range m.sum("case", label)[:len(standIn)] {
		if i == 0 || i > 1 && bits&1 == 1 {
			standIn[i] = byte(unicode.ToUpper(rune(standIn[i])))
		}
	}
	return string(standIn)
}

func (m *Masker) sum(purpose, text string) []byte {
	mac := hmac.New(sha256.New, m.key)
	mac.Write([]byte(purpose + "\n" + text))
	return mac.Sum(nil)
}

func (m *Masker) tag(purpose, text string) string {
	return strings.ToLower(base32.StdEncoding.EncodeToString(m.sum(purpose, text)[:5]))
}
