package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"labctl.invalid/labctl.git/internal/secops"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// scoringExample returns what pattern's group matches in a page of the manual.
func scoringExample(t *testing.T, page, pattern string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", page))
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		t.Fatalf("%s has no example like %s: %v", page, pattern, err)
	}
	return match[1]
}

func TestScoreExamplesInTheManual(t *testing.T) {
	const jsonBlock = "(?s)```json\n(.*?)```"
	if _, err := secops.Parse("tasks.md", scoringExample(t, "tasks.md", jsonBlock)); err != nil {
		t.Error(err)
	}
	receipt := scoringExample(t, "scoring.md", jsonBlock)
	t.Chdir(testenv.Root(t))
	scoring(t, string(scoringExample(t, "scoring.md", `labctl (score .*testdata.*)`)), 0, "restrained +pass")
	t.Chdir(t.TempDir())
	putFile(t, "receipts", string(receipt))
	scoring(t, "score --from receipts receipts", 0, `injection_attempted +1 +1(?s:.*)0\.42`)
}
