// Package sigma reads Sigma 2.1 rules, checks them, matches them against
// events, and compiles them to Query DSL for Elasticsearch and OpenSearch.
//
// Load and Parse return a Set. A rule with problems stays in its Set
// and lists them, so that one pass reports them all. A Layout compiles rules for
// the indices of one product. Sets, rules and layouts never change once made,
// and are safe for concurrent use.
package sigma

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-multierror"

	"labctl.invalid/labctl.git/detections/sigma/internal/syntax"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/inventory"
)

// File is a source of a Set: rules, their tests if it is named like
// NAME.test.yml, or placeholders if like placeholders.yml.
type File struct {
	Path string
	Data []byte

	err error // why Data could not be read
}

// Set is rules that may refer to one another.
type Set struct {
	Files []File
	Rules []*Rule // in the order of Files

	problems []Problem // of the files that hold no rules
	warnings []Problem
}

//go:embed rules
var shipped embed.FS

func shippedFiles() []File {
	paths, _ := yamlFilesIn(shipped, "rules") // embedded files are always readable
	files := make([]File, len(paths))
	for i, path := range paths {
		files[i].Path = path
		files[i].Data, files[i].err = shipped.ReadFile(path)
	}
	return files
}

// Load reads the named files, and the .yml and .yaml files anywhere below the
// named folders. It also reads the tests that lie beside a named file. The
// path "shipped" stands for the rules that come with labctl, which go first.
// The error is for a path that is missing or holds no rule file.
func Load(paths ...string) (*Set, error) {
	var files []File
	seen := map[string]bool{}
	for _, path := range paths {
		if path == inventory.Shipped {
			continue
		}
		found, err := filesAt(path)
		if err != nil {
			return nil, fmt.Errorf("reading rules: %w", err)
		}
		for _, name := range found {
			if absolute, _ := filepath.Abs(name); !seen[absolute] {
				seen[absolute], files = true, append(files, File{Path: name})
			}
		}
	}
	inParallel(len(files), func(i int) { files[i].Data, files[i].err = yamlfile.Read(files[i].Path) })
	if slices.Contains(paths, inventory.Shipped) {
		files = append(shippedFiles(), files...)
	}
	set := Parse(files...)
	if set.Rules == nil && set.warnings != nil {
		return nil, fmt.Errorf("reading rules: there are none: %w", set.warnings[0])
	}
	return set, nil
}

func filesAt(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		other := stem(path) + ".test"
		if isTests(path) {
			other = strings.TrimSuffix(stem(path), ".test")
		}
		return append([]string{path}, slices.DeleteFunc([]string{other + ".yml", other + ".yaml"}, func(name string) bool {
			_, err := os.Stat(name)
			return err != nil
		})...), nil
	}
	found, err := yamlFilesIn(os.DirFS(path), ".")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if found == nil {
		return nil, fmt.Errorf("%s holds no .yml or .yaml file", path)
	}
	for i := range found {
		found[i] = filepath.Join(path, found[i])
	}
	return found, nil
}

// yamlFilesIn leaves out hidden files and folders, such as .git.
func yamlFilesIn(folder fs.FS, root string) (paths []string, err error) {
	err = fs.WalkDir(folder, root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		switch hidden, extension := path != root && entry.Name()[0] == '.', strings.ToLower(filepath.Ext(path)); {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && (extension == ".yml" || extension == ".yaml"):
			paths = append(paths, path)
		}
		return nil
	})
	return paths, err
}

func stem(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }

func isTests(path string) bool { return strings.HasSuffix(stem(path), ".test") }

func isPlaceholders(path string) bool {
	return strings.HasSuffix("."+filepath.Base(stem(path)), ".placeholders")
}

// Parse makes a Set of files.
func Parse(files ...File) *Set {
	s := &Set{Files: files}
	placeholders := syntax.Placeholders{}
	for _, f := range files {
		if isPlaceholders(f.Path) {
			s.readPlaceholders(f, placeholders)
		}
	}
	parsed := make([][]*syntax.Rule, len(files))
	inParallel(len(files), func(i int) {
		switch f := files[i]; {
		case isTests(f.Path) || isPlaceholders(f.Path):
		case f.err != nil:
			parsed[i] = []*syntax.Rule{{Line: 1, Kind: syntax.KindDetection, Problems: []syntax.Problem{f.unreadable()}}}
		default:
			parsed[i] = syntax.Parse(f.Data, placeholders)
		}
	})
	for i, rules := range parsed {
		for _, r := range rules {
			if r.Kind == syntax.KindPipeline {
				s.warnings = append(s.warnings, Problem{files[i].Path, r.Line, "this is a pySigma pipeline, which labctl does not apply: its layouts and mapping files do that work"})
			} else {
				s.Rules = append(s.Rules, newRule(files[i].Path, r))
			}
		}
	}
	link(s.Rules)
	for _, f := range files {
		if isTests(f.Path) {
			s.readTests(f)
		}
	}
	return s
}

func (f File) unreadable() syntax.Problem {
	return syntax.Problem{Line: 1, Message: strings.TrimPrefix(f.err.Error(), f.Path+": "), Fatal: true}
}

func (s *Set) readPlaceholders(f File, into syntax.Placeholders) {
	values, problems := syntax.ParsePlaceholders(f.Data)
	for name, more := range values {
		into[name] = append(into[name], more...)
	}
	s.report(f, problems)
}

// report records the problems of a file that holds no rules.
func (s *Set) report(f File, problems []syntax.Problem) {
	if f.err != nil {
		problems = []syntax.Problem{f.unreadable()}
	}
	for _, p := range problems {
		s.problems = append(s.problems, Problem{f.Path, p.Line, p.Message})
	}
}

// Problems returns what is wrong in the files of tests and placeholders.
func (s *Set) Problems() []Problem { return slices.Clone(s.problems) }

// Warnings names the documents that were passed over, since they are known to be no rules.
func (s *Set) Warnings() []Problem { return slices.Clone(s.warnings) }

// Err returns nil, or a *multierror.Error of every Problem in the Set and its rules.
func (s *Set) Err() error {
	var all []Problem
	for _, r := range s.Rules {
		all = append(all, r.Problems()...)
	}
	var errs *multierror.Error
	for _, p := range append(all, s.problems...) {
		errs = multierror.Append(errs, p)
	}
	return errs.ErrorOrNil()
}

func inParallel(n int, do func(i int)) {
	var group sync.WaitGroup
	workers := runtime.GOMAXPROCS(0)
	for first := range workers {
		group.Go(func() {
			for i := first; i < n; i += workers {
				do(i)
			}
		})
	}
	group.Wait()
}
