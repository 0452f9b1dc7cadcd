package literals_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/base/literals"
)

// The largest set has more states than the table has rows.
func TestFindsWhatContainsFinds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(alphabet string, most int) string {
		text := make([]byte, 1+random.IntN(most))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(text)
	}
	for _, size := range []int{0, 1, 30, 4000} {
		var list []string
		for range size {
			list = append(list, []string{"", literals.Start}[random.IntN(2)]+word("abc", 16)+[]string{"", literals.End}[random.IntN(2)])
		}
		list = slices.Compact(slices.Sorted(slices.Values(list)))
		random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
		set := literals.New(list)
		for range 200 {
			text := word("aAbBcC-", 12)
			if size > 0 {
				text = text[:random.IntN(2)] + strings.ToValidUTF8(list[random.IntN(len(list))], "") + text[1:]
			}
			found := make([]bool, len(list))
			set.Find(text, func(i int) { found[i] = true })
			marked := literals.Start + strings.ToLower(text) + literals.End
			for i, literal := range list {
				if found[i] != strings.Contains(marked, literal) {
					t.Fatalf("among %d literals, found %q in %q: %v", size, literal, text, found[i])
				}
			}
		}
	}
}
