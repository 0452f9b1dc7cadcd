package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

// manualPages returns the text of the README and of each page, by path.
func manualPages(t *testing.T) map[string]string {
	root := testenv.Root(t)
	paths, _ := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	pages := map[string]string{}
	for _, path := range append(paths, filepath.Join(root, "README.md")) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

var (
	quotedText  = regexp.MustCompile(`'[^'\n]*'|"[^"\n]*"`)
	commandLine = regexp.MustCompile(`(?m)(?:^ *|&& |\| |bin/)labctl ([^|&>#\n]+)`)
	shellBlock  = regexp.MustCompile("(?s)```sh\n(.*?)```")
	rangeBlock  = regexp.MustCompile("(?s)```yaml\n(version: 1\nname: [^`]*\nnetworks:.*?)```")
	pageLink    = regexp.MustCompile(`\]\(([^):#]+)(?:#[^)]*)?\)`)
)

// checkCommandLines fails unless labctl understands each of its command lines in the script.
func checkCommandLines(t *testing.T, where, script string) {
	t.Helper()
	script = quotedText.ReplaceAllString(strings.ReplaceAll(script, "\\\n", " "), "TEXT")
	for _, match := range commandLine.FindAllStringSubmatch(script, -1) {
		root := newRootCommand(&cli{})
		root.InitDefaultCompletionCmd()
		root.InitDefaultVersionFlag()
		cmd, rest, err := root.Find(strings.Fields(match[1]))
		if err == nil {
			err = cmd.ParseFlags(rest)
		}
		if err == nil {
			err = cmd.ValidateArgs(cmd.Flags().Args())
		}
		if err != nil || cmd.HasSubCommands() && !cmd.Flags().Changed("version") {
			t.Errorf("%s: labctl %s: %v", where, match[1], err)
		}
	}
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for _, cmd := range allCommands() {
		if !strings.Contains(cmd.Example, "labctl") {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		checkCommandLines(t, cmd.CommandPath(), cmd.Example)
	}
}

func TestTheManualsCommandsRangesAndLinksHold(t *testing.T) {
	pages := manualPages(t)
	readme := pages[filepath.Join(testenv.Root(t), "README.md")]
	for path, text := range pages {
		for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
			checkCommandLines(t, path, block[1])
		}
		for _, block := range rangeBlock.FindAllStringSubmatch(text, -1) {
			if _, err := inventory.Parse(path, []byte(block[1])); err != nil {
				t.Error(err)
			}
		}
		for _, link := range pageLink.FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		if text != readme && !strings.Contains(readme, "docs/"+filepath.Base(path)) {
			t.Errorf("the README does not link to %s", path)
		}
	}
}

func TestTheTutorialsScenarioFitsTheDemoRange(t *testing.T) {
	page := readFile(t, filepath.Join(testenv.Root(t), "docs", "tutorial.md"))
	newcomer(t)
	putFile(t, "payroll.yaml", string(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1]))
	expect(t, "init", 0, "range.yaml")
	// A scenario that does not fit is bad usage, which is found first.
	expect(t, "run --scenario payroll.yaml --defender passive --out run", statusFailed, "is not up")
}
