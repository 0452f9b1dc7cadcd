package catalog

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write docs/catalog.md again")

func TestEntriesAreWhole(t *testing.T) {
	for _, role := range Roles {
		others := slices.Concat(role.Needs, role.Excludes)
		if role.Summary == "" || len(RolesNamed(others)) != len(others) {
			t.Errorf("the role %s lacks a summary, or names a role that does not exist", role.Name)
		}
		for folder, script := range map[string]string{"linux": role.LinuxScript, "windows": role.WindowsScript} {
			if _, err := os.Stat(filepath.Join("..", "..", "images", folder, script)); err != nil {
				t.Errorf("the role %s: %v", role.Name, err)
			}
		}
	}
	for _, a := range Actions {
		if a.Target == nil || slices.Contains([]string{a.Summary, a.Verb, a.Doing, a.Done, a.ReplyKey}, "") || a.Impact == "" && !a.Disconnects {
			t.Errorf("the action %s is not filled in", a.Name)
		}
		if a.Undoes != "" && Contained(a.Undoes) != a.Target {
			t.Errorf("%s undoes %s, which does not contain its target", a.Name, a.Undoes)
		}
	}
	for _, names := range [][]string{RoleNames(), ActionNames(), ShippedSteps.Names()} {
		if len(slices.Compact(slices.Sorted(slices.Values(names)))) != len(names) {
			t.Errorf("a name is used twice among %v", names)
		}
	}
}

func code(words ...string) string {
	if len(words) == 0 || words[0] == "" {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func manualPage() string {
	var page strings.Builder
	row := func(cells ...string) { page.WriteString("| " + strings.Join(cells, " | ") + " |\n") }
	table := func(title, intro string, columns ...string) {
		fmt.Fprintf(&page, "\n## %s\n\n%s\n\n", title, intro)
		row(columns...)
		page.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
	}
	page.WriteString("# The catalog\n\n<!-- Written by: make docs -->\n\n" +
		"These are the roles, steps and response actions that come with labctl. [Extending labctl](extending.md) shows how to add one.\n")

	table("Roles", "A host lists them under `roles` in the [range file](range-file.md).", "Role", "What it does", "Systems", "The range also needs", "Not on a host with")
	for _, r := range Roles {
		row(code(r.Name), r.Summary, cmp.Or(code(r.Systems...), "Any"), code(r.Needs...), code(r.Excludes...))
	}
	table("Steps", "A [scenario](scenarios.md) names them after `do`. A step that takes a `host` and no `user` is aimed at a PLC.", "Step", "Takes", "Stage", "ATT&CK", "What it does")
	for _, s := range ShippedSteps {
		var takes []string
		for _, key := range []string{"host", "user", "account", "file", "domain", "value"} {
			if must, may := s.Keys()[key]; must {
				takes = append(takes, code(key))
			} else if may {
				takes = append(takes, "optional "+code(key))
			}
		}
		row(code(s.Name), strings.Join(takes, ", "), code(s.Stage), strings.Join(s.Techniques, ", "), s.Summary)
	}
	table("Response actions", "Each is a tool of the [gateway](agents.md), an `action` in a [playbook](playbooks.md) and a button in the [console](console.md).", "Action", "Arguments", "What it does", "Undoes")
	for _, a := range Actions {
		takes := code(a.Target.Param)
		if part := a.Target.Part; part != nil {
			takes = code(Host.Param, part.Param)
		}
		row(code(a.Name), takes, a.Summary, code(a.Undoes))
	}
	return page.String()
}

func TestTheManualListsTheCatalog(t *testing.T) {
	const path = "../../docs/catalog.md"
	if *update {
		if err := os.WriteFile(path, []byte(manualPage()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if page, err := os.ReadFile(path); err != nil || string(page) != manualPage() {
		t.Errorf("docs/catalog.md is out of date (%v); run: make docs", err)
	}
}
