package plantfile

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/guest"
)

func edited(t *testing.T, old, replacement string) (plant *guest.Plant, line int, _ error) {
	data, err := os.ReadFile("testdata/plant-v1.yaml")
	before, _, found := strings.Cut(string(data), old)
	path := filepath.Join(t.TempDir(), "own.yaml")
	if err != nil || !found || os.WriteFile(path, []byte(strings.ReplaceAll(string(data), old, replacement)), 0o600) != nil {
		t.Fatalf("editing %q: %v", old, err)
	}
	plant, err = Load(path)
	return plant, strings.Count(before, "\n") + 1, err
}

func TestVersion1StaysReadableHoweverItIsSaved(t *testing.T) {
	plant, _, err := edited(t, "\n", "\n")
	if err != nil {
		t.Fatal(err)
	}
	const want = "{- 0 [{max 0 [{number 1 []} {tag 1 []}]} {* 0 [{- 0 [{number 0 []} {number 0.001 []}]} {== 0 [{number 0 []} {tag 0 []}]}]}]}"
	if got := fmt.Sprint(*plant.Tags[2].Rate); got != want || plant.Main != 2 || plant.HistorianSeconds != 2 {
		t.Errorf("got %s in %+v", got, plant)
	}
	if other, _, err := edited(t, "\n", "\r\n"); err != nil || !reflect.DeepEqual(other, plant) {
		t.Errorf("with CRLF: %v", err)
	}
}

func TestASlipIsNamedWithItsLine(t *testing.T) {
	for _, c := range [][3]string{
		{"version: 1", "version: 2", "use a newer labctl"},
		{"main: cold", "main: clod", `did you mean "cold"?`},
		{"historian: 2s", "historian: 10ms", "whole seconds"},
		{"coil/0", "coils/0", "want coil, discrete, holding or input"},
		{"holding/0", "40001", "holding/0 for 40001"},
		{"holding/0", "holding/65536", "from 0 to 65535"},
		{"input/7", "holding/0", "already used on line 7"},
		{"input/7", "coil/1", "no switch"},
		{"scale: 10}", "scale: 1000}", "a register holds -32768 to 32767"},
		{"limits: [0, 9], ", "", "a lowest and a highest"},
		{"start: -20", "start: 5", "beyond its safe band"},
		{"max(1, range)", "max(1, rnage)", `did you mean "range"?`},
		{"max(1, range)", "max(1)", "want numbers and tags"},
		{"max(1, range)", "range % 2", "want numbers and tags"},
		{"max(1, range)", "os.Exit(1)", "want numbers and tags"},
		{"max(1, range)", "é(1)", "want numbers and tags"},
		{"max(1, range)", strings.Repeat("(", 600), "limit is 500"},
	} {
		_, line, err := edited(t, c[0], c[1])
		if err == nil || !strings.Contains(err.Error(), fmt.Sprintf("own.yaml:%d: ", line)) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.40q: got %v, want line %d and %q", c[1], err, line, c[2])
		}
	}
}
