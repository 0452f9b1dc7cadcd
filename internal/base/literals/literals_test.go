package literals_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/base/literals"
)

// The largest set has more states than the table has rows. Those with long literals are skipped through.
func TestFindsWhatContainsFinds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(alphabet string, most int) string {
		text := make([]byte, 1+random.IntN(most))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(text)
	}
	for _, c := range []struct{ size, least int }{{0, 0}, {1, 0}, {30, 0}, {4000, 0}, {3, 0}, {5, 0}, {8, 1}, {5, 3}, {30, 5}, {30, 9}, {3, 30}} {
		size := c.size
		var list []string
		for range size {
			list = append(list, []string{"", literals.Start}[random.IntN(2)]+word("abc", 16)+strings.Repeat("d", c.least)+[]string{"", literals.End}[random.IntN(2)])
		}
		list = slices.Compact(slices.Sorted(slices.Values(list)))
		random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
		set := literals.New(list)
		for range 200 {
			text := word("aAbBcCd-", 40)
			if size > 0 {
				planted := strings.ToUpper(strings.ToValidUTF8(list[random.IntN(len(list))], ""))
				text = text[:random.IntN(2)*random.IntN(len(text))] + planted + text[:random.IntN(2)*len(text)]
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
