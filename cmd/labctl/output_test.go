package main

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func filesBelow(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = string(readFile(t, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestNoOutputReplacesTheFilesOfARun(t *testing.T) {
	scoringMachine(t)
	for _, name := range []string{"e1/recording.jsonl.gz", "choices.json", "controller.pub"} {
		putFile(t, "run/"+name, "kept")
	}
	if err := errors.Join(os.Symlink("run/manifest.json", "page.html"), os.Symlink("run/e1", "epoch"), os.Symlink("page.html", "twice"),
		os.Rename("run/e2/truth.json", "moved"), os.Symlink("../../moved", "run/e2/truth.json")); err != nil {
		t.Fatal(err)
	}
	run := filepath.Join(os.Getenv("PWD"), "run")
	before := filesBelow(t, run)
	for _, command := range []string{
		"report --key key run --out", "leaderboard --key key run -o", "registry make --key key --name set run --out", "export --key key run --out",
		"playbook export restrained --force --out", "rules coverage --layer", "review judge --key key --model m --url http://127.0.0.1:1 run --out",
	} {
		for _, path := range []string{
			"run/manifest.json", "run/e1/ledger.jsonl", "run/e1/truth.json", "run/e1/recording.jsonl.gz", "run/choices.json", "run/controller.pub",
			"page.html", "twice", "epoch/ledger.jsonl", "epoch/../manifest.json", "run/new/../manifest.json", "run/e2/truth.json",
			"run/e1/transcript.jsonl", "run/e1/manifest.json", "run/ledger.jsonl", // none is there, and each would spoil the run
		} {
			scoring(t, command+" "+path, statusUsage, "is a run's own file")
		}
	}
	for _, command := range []string{"run --quick --scenario standard --defender passive", "scenario audit", "export --key key run"} {
		scoring(t, command+" --out epoch", statusUsage, "another run's epoch")
		scoring(t, command+" --out run/e1/new/deeper", statusUsage, "another run's epoch")
	}
	t.Chdir("epoch")
	scoring(t, "rules coverage --layer truth.json", statusUsage, "is a run's own file")
	scoring(t, "rules coverage --layer ../manifest.json", statusUsage, "is a run's own file")
	if !maps.Equal(before, filesBelow(t, run)) {
		t.Error("the run changed")
	}
}

func TestOutputMayLieBesideARun(t *testing.T) {
	scoringMachine(t)
	for range 2 { // the second replaces the first
		for _, path := range []string{"run", "run/e1", "run/e1/report.html", "run/notes.json", "site/manifest.json"} {
			scoring(t, "report --key key run --out "+path, 0, "Wrote")
		}
	}
	scoring(t, "ledger verify --key key run", 0, "")
}

func TestEveryFlagThatNamesAnOutputIsChecked(t *testing.T) {
	writes := regexp.MustCompile("(file|folder)`? .*\\bto (write|make)|write .* to this|folder for the")
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if writes.MatchString(flag.Usage) && !slices.Contains(outputFlags, flag.Name) {
				t.Errorf("%s --%s names an output, so it belongs in outputFlags", cmd.CommandPath(), flag.Name)
			}
		})
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRootCommand(&cli{}))
}
