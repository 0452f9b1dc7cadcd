package pattern

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

var wazuh = Escapes{'\\': `\\`, '"': `\"`, '&': "&amp;", '<': "&lt;"}

func (a *Automaton) accepts(text string) bool {
	states := a.Start
	for _, r := range text {
		var next []int
		for _, state := range states {
			if charSet(a.Chars[state]).has(r) {
				next = append(next, a.Next[state]...)
			}
		}
		slices.Sort(next)
		states = slices.Compact(next)
	}
	return slices.Contains(states, 0)
}

// agree checks that each form of the languages holds text exactly if want says
// so. What Lucene writes is also RE2, which stands in for the cluster here.
func agree(t *testing.T, languages []*Language, text string, want bool) {
	t.Helper()
	var byAutomaton, byLucene, escaped bool
	for _, l := range languages {
		a, err := l.Automaton()
		plain, plainErr := regexp.Compile(`(?s)\A(?:` + l.Lucene() + `)\z`)
		stored, storedErr := regexp.Compile(`(?s)\A(?:` + l.Escaped(wazuh).Lucene() + `)\z`)
		if err != nil || len(l.Escaped(wazuh).Lucene()) > 4*MaxLucene || strings.ContainsRune(l.Lucene(), utf8.RuneError) {
			t.Skip("a cluster would not be given this")
		}
		if plainErr != nil || storedErr != nil {
			t.Fatalf("%s: %v, %v", l.Lucene(), plainErr, storedErr)
		}
		byAutomaton = byAutomaton || a.accepts(text)
		byLucene = byLucene || plain.MatchString(text)
		escaped = escaped || stored.MatchString(wazuh.Apply(text))
	}
	if byAutomaton != want || byLucene != want || escaped != want {
		t.Errorf("%q: want %v, but the automaton says %v, Lucene's form %v and the escaped one %v", text, want, byAutomaton, byLucene, escaped)
	}
}

func FuzzRegexp(f *testing.F) {
	for _, source := range []string{`a.c`, `^a|b$`, `(?i)k[a-c]+?\d{2,3}`, `\bid\b`, `a*\B-?\b`, `(?m)^$`, `(?:\d(?:\.|\b)){3}`, `[^\\]"#@&<>~`, `(^)?a|()`, `(a?b?){2}\b`} {
		for _, text := range []string{"", "abc", "a\nc", "x id", "idle", "KB12", "1.2.3", "a\n\nb", `x"#@&<>~`} {
			f.Add(source, text)
		}
	}
	f.Fuzz(func(t *testing.T, source, text string) {
		re, err := regexp.Compile(source)
		if err != nil || !utf8.ValidString(text) {
			t.Skip()
		}
		if languages, err := FromRegexp(source); err == nil {
			agree(t, languages, text, re.MatchString(text))
		}
	})
}

func FuzzGlob(f *testing.F) {
	for _, value := range []string{"", "a*", "*;*", "*mp*", `*\\`, `*"*`, `a\*?`, "*É?*b", "*t;&*"} {
		for _, text := range []string{"", "a*😀", "&<&", `x\"`, `x\`, "éxb"} {
			f.Add(value, text)
		}
	}
	f.Fuzz(func(t *testing.T, value, text string) {
		if !utf8.ValidString(value) || !utf8.ValidString(text) {
			t.Skip()
		}
		g := Fold(Parse(value))
		want := g.Match(Fold(text))
		if naive := Glob(wazuh.Apply(string(g))).Match(Fold(wazuh.Apply(text))); !wazuh.Confuse(g) && naive != want {
			t.Errorf("%q on %q: escaping changes the answer to %v unnoticed", value, text, naive)
		}
		agree(t, FromGlobs([]Glob{g}, false, wazuh), text, want)
	})
}

func TestLuceneSpelling(t *testing.T) {
	for source, want := range map[string]string{
		`^a\d+?$`:     `a[0-9]+`,
		`(?i:ab)"@|c`: `.*([Aa][Bb]\"\@|c).*`,
		`^a.{2,}`:     "a[^\n]{2,}.*",
	} {
		if languages, err := FromRegexp(source); err != nil || len(languages) != 1 || languages[0].Lucene() != want {
			t.Errorf("%s: got %v, %v; want %s", source, languages, err, want)
		}
	}
}

// Each assertion copies the text before it, which must not compound.
func TestManyAssertionsAreRefused(t *testing.T) {
	for _, source := range []string{strings.Repeat(`(?m:^)[a\n]*[b\n]*[c\n]*`, 200), strings.Repeat(`\b.?`, 200)} {
		if _, err := FromRegexp(source); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%.40s: got %v", source, err)
		}
	}
}
