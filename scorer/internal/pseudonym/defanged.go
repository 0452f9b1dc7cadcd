package pseudonym

import (
	"regexp"
	"strings"
)

// Analysts defang a name so that nobody follows it, as in ws01[.]corp and
// jo[at]example(dot)org. The stand-in keeps the spelling, or a defanged name
// would come to equal the plain one.
const (
	defangedMark = ` ?[\[({<] ?(?:\.|dot|@|at) ?[\])}>] ?`
	defangedAt   = `[\[({<](?:@|at)[\])}>]`
	// escapedMark is less certain to be part of a name.
	escapedMark = `\\+\.|%2e|%40| dot |[。．＠]`
	anyMark     = defangedMark + `|` + escapedMark + `|[.@]`
	nameLabel   = `[\p{Latin}\p{Cyrillic}\p{Greek}\d_+-]+` // Other scripts put no spaces around a name.
)

var (
	mark     = regexp.MustCompile(`(?i)` + anyMark)
	defanged = regexp.MustCompile(`(?i)` + defangedMark)
	escaped  = regexp.MustCompile(`(?i)` + escapedMark)
	// markedName matches labels with marks between them, and a URL's slashes before them.
	markedName   = regexp.MustCompile(`(?i)(:\]?//\]?)?(` + nameLabel + `(?:(?:` + anyMark + `)` + nameLabel + `)+)`)
	defangedIPv6 = regexp.MustCompile(`(?i)[0-9a-f:]*(?:\[::?\][0-9a-f:]*)+`)
)

// spelling is a name or an address within a text that the plain patterns could miss.
type spelling struct {
	start, end int
	plain      string
	marks      []string // as they are written
	certain    bool     // it is defanged or a URL's host, so it is a name whatever it ends in
}

func findSpellings(text string) (found []spelling) {
	for _, match := range markedName.FindAllStringSubmatchIndex(text, -1) {
		written := text[match[4]:match[5]]
		if certain := match[2] >= 0 || defanged.MatchString(written); certain || escaped.MatchString(written) {
			found = append(found, spelling{match[4], match[5], mark.ReplaceAllStringFunc(written, plainMark), mark.FindAllString(written, -1), certain})
		}
	}
	return found
}

func plainMark(written string) string {
	if strings.ContainsAny(written, "@＠aA4") { // @, at or %40
		return "@"
	}
	return "."
}

// learnSpellings makes defanged names known, so that they are also replaced where they are plain.
func (m *Masker) learnSpellings(text string) {
	for _, s := range findSpellings(text) {
		if s.certain {
			m.AddNames("domain", s.plain[strings.LastIndexByte(s.plain, '@')+1:])
		}
	}
}

// maskSpellings replaces the names and addresses in text, however they are spelt.
func (m *Masker) maskSpellings(text string) string {
	var b strings.Builder
	done := 0
	for _, s := range findSpellings(text) {
		b.WriteString(m.maskPlain(text[done:s.start]))
		b.WriteString(m.maskSpelling(s))
		done = s.end
	}
	return b.String() + m.maskPlain(text[done:])
}

func (m *Masker) maskPlain(text string) string {
	text = defangedIPv6.ReplaceAllStringFunc(m.maskAddresses(text), func(written string) string {
		plain := strings.NewReplacer("[", "", "]", "").Replace(written)
		if masked := m.ip(plain); masked != plain {
			return strings.ReplaceAll(masked, ":", "[:]")
		}
		return written
	})
	return m.maskNames(text)
}

func (m *Masker) maskSpelling(s spelling) string {
	masked := m.maskPlain(s.plain)
	if s.certain {
		parts := strings.Split(s.plain, "@")
		for i, part := range parts {
			if parts[i] = m.dotted(part); isAddress(part) {
				parts[i] = m.ip(part)
			}
		}
		masked = strings.Join(parts, "@")
	}
	var b strings.Builder
	for _, r := range masked {
		if (r == '.' || r == '@') && len(s.marks) > 0 {
			b.WriteString(s.marks[0])
			s.marks = s.marks[1:]
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
