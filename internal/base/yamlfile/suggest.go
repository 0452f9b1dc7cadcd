package yamlfile

import (
	"fmt"
	"strings"
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Suggest returns the candidate that word is most likely a slip for, or "".
func Suggest(word string, candidates []string) string {
	const longest = 100
	if len(word) > longest {
		return ""
	}
	plain := func(s string) string { return separators.Replace(strings.ToLower(s)) }
	best, least := "", min(3, 1+len(word)/5)+1
	for _, candidate := range candidates {
		a, b := plain(word), plain(candidate)
		d := distance(a, b)
		if min(len(a), len(b)) >= 3 && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a)) {
			d = min(d, 1)
		}
		if d < least {
			best, least = candidate, d
		}
	}
	return best
}

// Hint says what to write in place of word: the likely candidate, or else all of them.
func Hint(word string, candidates []string) string {
	const most = 20
	switch likely := Suggest(word, candidates); {
	case likely != "":
		return fmt.Sprintf("did you mean %q?", likely)
	case len(candidates) == 0:
		return "there are none"
	case len(candidates) > most:
		return "want one of " + strings.Join(candidates[:most], ", ") + ", …"
	default:
		return "want one of " + strings.Join(candidates, ", ")
	}
}

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b string) int {
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			if i == 0 || j == 0 {
				rows[i][j] = i + j
				continue
			}
			change := rows[i-1][j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			rows[i][j] = min(change, rows[i-1][j]+1, rows[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				rows[i][j] = min(rows[i][j], rows[i-2][j-2]+1)
			}
		}
	}
	return rows[len(a)][len(b)]
}
