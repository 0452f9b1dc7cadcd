package catalog

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

const stepVersion = 1

var (
	stepWord         = regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`)
	techniqueID      = regexp.MustCompile(`^T\d{4}(\.\d{3})?$`)
	argumentVariable = regexp.MustCompile(`\$\{?arg_(\w+)`)
)

// LoadSteps returns the shipped steps, and one for each .yaml and .yml file under the folders.
func LoadSteps(folders ...string) (Steps, error) {
	all := slices.Clone(ShippedSteps)
	var faults []error
	for _, folder := range folders {
		if info, err := os.Stat(folder); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%q is not a folder of step files", folder)
		}
		paths, err := yamlfile.Find(folder, "step")
		faults = append(faults, err)
		for _, path := range paths {
			step, err := readStep(path, all)
			if faults = append(faults, err); err == nil {
				all = append(all, step)
			}
		}
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	return all, nil
}

func readStep(path string, others Steps) (*Step, error) {
	text, err := yamlfile.ReadText(path)
	if err != nil {
		return nil, err
	}
	s := &Step{Path: path, Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(text))}
	doc, err := yamlfile.Decode(path, text, s, Enums())
	if s.Version > stepVersion {
		return nil, fmt.Errorf("%s: the step has version %d, and this labctl reads up to %d; upgrade labctl", path, s.Version, stepVersion)
	}
	if err != nil {
		return nil, err
	}
	if s.Version != stepVersion {
		doc.Problemf("version", "got %d, want %d", s.Version, stepVersion)
	}
	if other := others.Named(s.Name); other != nil {
		doc.Problemf("name", "%s is already the name of %s", s.Name, cmp.Or(other.Path, "a shipped step"))
	}
	s.complete(doc)
	return s, doc.Err()
}

// StepSchema returns the JSON Schema of step files.
func StepSchema() []byte { return yamlfile.Schema(Step{}, "labctl step", Enums()) }

// complete tidies a decoded step and checks it.
func (s *Step) complete(doc *yamlfile.Doc) {
	const wantWord = "got %.80q, want up to 40 small letters, digits and _, with a letter first"
	if !stepWord.MatchString(s.Name) {
		doc.Problemf("name", wantWord, s.Name)
	}
	for i, id := range s.Techniques {
		if s.Techniques[i] = strings.ToUpper(id); !techniqueID.MatchString(s.Techniques[i]) {
			doc.Problemf(fmt.Sprintf("techniques[%d]", i), "got %.80q, want one ATT&CK id, such as T1059.004", id)
		}
	}
	for name, argument := range s.Arguments {
		if !stepWord.MatchString(name) {
			doc.Problemf("arguments."+name, wantWord, name)
		}
		if argument.Default != nil {
			CheckArgument(doc, "arguments."+name+".default", *argument.Default)
		}
	}
	s.Linux, s.Windows = strings.TrimSpace(s.Linux), strings.TrimSpace(s.Windows)
	s.checkCommand(doc, "linux", s.Linux)
	s.checkCommand(doc, "windows", s.Windows)
	switch {
	case s.Linux == "" && s.Windows == "":
		doc.Problemf("", "a step needs a command under linux, windows or both")
	case s.LogsOn() && s.uses("plc"):
		doc.Problemf("logon", "a step's host is either where it logs on or its {{plc}}; make two steps")
	case s.Stage == OTChange && !s.uses("plc"):
		doc.Problemf("stage", "a step of the stage %s needs {{plc}} in its command", OTChange)
	}
}

func (s *Step) checkCommand(doc *yamlfile.Doc, key, command string) {
	for _, m := range Placeholder.FindAllStringSubmatch(command, -1) {
		name := m[1]
		if _, known := placeholderKeys[name]; known {
			continue
		}
		if _, isArgument := s.Arguments[name]; isArgument {
			doc.Problemf(key, `an argument is never pasted into a command; write "$arg_%s" for %s`, name, m[0])
		} else {
			doc.Problemf(key, "unknown placeholder %.80s; %s", m[0], doc.Hint(name, slices.Sorted(maps.Keys(placeholderKeys))))
		}
	}
	for _, m := range argumentVariable.FindAllStringSubmatch(command, -1) {
		if _, declared := s.Arguments[m[1]]; !declared {
			doc.Problemf(key, "the step has no argument %.80q; %s", m[1], doc.Hint(m[1], slices.Sorted(maps.Keys(s.Arguments))))
		}
	}
}

const maxArgument = 4096

// CheckArgument reports text that no command's variable can hold.
func CheckArgument(doc *yamlfile.Doc, path, text string) {
	if len(text) > maxArgument || strings.ContainsRune(text, 0) {
		doc.Problemf(path, "want up to %d bytes of text, with no NUL", maxArgument)
	}
}
