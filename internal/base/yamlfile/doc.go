package yamlfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"
)

// Doc is a decoded file: where each value stands, and what is wrong so far.
// Paths look like hosts[2].name.
type Doc struct {
	name     string
	lines    map[string]int
	unread   map[string]bool // values that could not be decoded
	problems []Problem
	enums    []Enums
}

// maxProblems is where a file stops being worth more reports.
const maxProblems = 100

// Problem is one fault in a file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Path    string `json:"path"`
	Message string `json:"message"`
}

func (p Problem) Error() string {
	if p.Path == "" {
		return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
	}
	return fmt.Sprintf("%s:%d: %s: %s", p.File, p.Line, p.Path, p.Message)
}

// Has reports whether the file gives a value at path.
func (d *Doc) Has(path string) bool { return d.lines[path] != 0 }

// Line returns the line of path, or of the nearest value around it.
func (d *Doc) Line(path string) int {
	for path != "" && !d.Has(path) {
		path = parent(path)
	}
	return max(1, d.lines[path])
}

// Problemf records a fault at path. It says nothing about a value that was
// already reported as missing or unreadable, so that one slip is one problem.
func (d *Doc) Problemf(path, format string, args ...any) {
	for around := path; around != ""; around = parent(around) {
		if d.unread[around] {
			return
		}
	}
	d.add(d.Line(path), path, format, args...)
}

// refuse records that the value at path cannot be read.
func (d *Doc) refuse(line int, path, format string, args ...any) {
	d.add(line, path, format, args...)
	d.unread[path] = true
}

func (d *Doc) add(line int, path, format string, args ...any) {
	if len(d.problems) < maxProblems {
		d.problems = append(d.problems, Problem{d.name, line, path, fmt.Sprintf(format, args...)})
	}
}

// Hint is the package's [Hint] for a problem about to be recorded. It skips the
// search once no more are, so that a file of many slips is refused quickly.
func (d *Doc) Hint(word string, candidates []string) string {
	if len(d.problems) == maxProblems {
		return ""
	}
	return Hint(word, candidates)
}

// Err returns nil, or a *multierror.Error of up to 100 Problems in the order of their lines.
func (d *Doc) Err() error {
	if len(d.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(d.problems, func(a, b Problem) int { return a.Line - b.Line })
	all := &multierror.Error{ErrorFormat: list}
	for _, problem := range d.problems {
		all = multierror.Append(all, problem)
	}
	return all
}

func list(errs []error) string {
	if len(errs) == 1 {
		return errs[0].Error()
	}
	var text strings.Builder
	if len(errs) == maxProblems {
		text.WriteString("at least ")
	}
	fmt.Fprintf(&text, "%d problems:", len(errs))
	for _, err := range errs {
		fmt.Fprintf(&text, "\n  %v", err)
	}
	return text.String()
}

func parent(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }

func child(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
