package layout

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

const fileVersion = 1

type file struct {
	Version int     `yaml:"version" required:"true"`
	Sources []entry `yaml:"sources" required:"true"`
}

// entry says something about the log sources that For covers. A later entry
// overrides an earlier one.
type entry struct {
	For         []string            `yaml:"for" required:"true"`
	Index       []string            `yaml:"index" blank:"to keep the index"`
	Select      map[string][]string `yaml:"select" blank:"to keep the selection"`
	Except      map[string][]string `yaml:"except" blank:"to rule nothing out"`
	Only        []limit             `yaml:"only"`
	Collected   bool                `yaml:"collected"` // lifts the earlier Only and Unsupported
	Has         []string            `yaml:"has" blank:"to allow any field"`
	Renames     map[string][]string `yaml:"fields"`
	Fields      map[string]Field    `yaml:"translate"` // Renames join them once read
	Other       []string            `yaml:"other" blank:"to keep the place of other fields"`
	Keywords    []string            `yaml:"keywords"`
	Stored      []storedEntry       `yaml:"stored"`
	Note        string              `yaml:"note"`
	Unsupported string              `yaml:"unsupported" blank:"if it is supported"`

	adds []string // fields that a user maps, which events then have
}

type storedEntry struct {
	Fields   []string          `yaml:"fields" required:"true"`
	Type     string            `yaml:"type" blank:"for a keyword" enum:"keyword,wildcard,text,ip,long,float,boolean,date"`
	Overflow bool              `yaml:"overflow"`
	Escapes  map[string]string `yaml:"escapes"`
	Drops    texts             `yaml:"drops"`
	Trims    bool              `yaml:"trims"`

	escapes pattern.Escapes
}

// texts is one value or a list, in which the empty text is a value like any other.
type texts []string

// UnmarshalYAML implements [yaml.Unmarshaler].
func (t *texts) UnmarshalYAML(n *yaml.Node) error {
	if n.Kind == yaml.ScalarNode {
		*t = texts{n.Value}
		return nil
	}
	if n.Decode((*[]string)(t)) != nil {
		return errors.New("want a value or a list of values")
	}
	return nil
}

// Field says where one Sigma field is stored. A value may be in any of To,
// unless Join or Form divides it among them.
type Field struct {
	To          []string          `yaml:"to"`
	Join        string            `yaml:"join"` // the value is the stored ones with this between them
	Form        string            `yaml:"form" blank:"if values are stored as they are" enum:"hashes,registry,within,list,audit_command,audit_file"`
	Values      map[string]string `yaml:"values" blank:"if values are stored as they are"` // every value, and what is stored for it
	Rewrite     map[string]string `yaml:"rewrite"`                                         // text that may be stored as other text
	Else        []Field           `yaml:"else"`                                            // where to look in a document that has none of To
	Note        string            `yaml:"note"`
	Unsupported string            `yaml:"unsupported" blank:"if it is supported"`
}

// The forms in which products store a value other than as it is.
const (
	FormHashes   = "hashes"   // ALGORITHM=digest pairs, each digest in the field named for its algorithm
	FormRegistry = "registry" // Sysmon's Details, as ECS's data strings and then data type
	FormWithin   = "within"   // somewhere inside a longer text
	FormList     = "list"     // split at white space

	FormAuditCommand = "audit_command" // the command line in auditd's records of one call
	FormAuditFile    = "audit_file"    // the path that such a call acted on
)

// InAuditRecords reports whether the value has to be read out of auditd's records.
func (f Field) InAuditRecords() bool { return f.Form == FormAuditCommand || f.Form == FormAuditFile }

// Algorithm returns the hash algorithm that a stored field of FormHashes holds.
func Algorithm(stored string) string { return stored[strings.LastIndexByte(stored, '.')+1:] }

// appendFile adds a mapping file's entries to those before it.
func appendFile(entries []entry, name string, text []byte, own bool) ([]entry, error) {
	var f file
	doc, err := yamlfile.Decode(name, text, &f)
	if err != nil {
		return nil, err
	}
	if f.Version != fileVersion {
		doc.Problemf("version", "got %d, but this labctl reads version %d", f.Version, fileVersion)
	}
	for i := range f.Sources {
		f.Sources[i].check(doc, fmt.Sprintf("sources[%d]", i), own)
	}
	entries = append(entries, f.Sources...)
	for i := 0; own && i < len(f.Sources); i++ {
		f.Sources[i].checkReferences(doc, fmt.Sprintf("sources[%d]", i), entries)
	}
	return entries, doc.Err()
}

func (e *entry) check(doc *yamlfile.Doc, at string, own bool) {
	e.checkLists(doc, at)
	if e.Select != nil && (len(e.Select) == 0 || strings.Contains(strings.Join(e.For, ""), "*")) {
		doc.Problemf(at+".select", "needs at least one field, and log sources named without *")
	}
	if slices.ContainsFunc(e.Other, func(other string) bool { return !strings.Contains(strings.ToLower(other), "{name}") }) {
		doc.Problemf(at+".other", "needs {Name}, or {name} for a first letter in lower case")
	}
	for name, f := range e.Fields {
		f.check(doc, at+".translate."+name)
	}
	if e.Fields == nil {
		e.Fields = map[string]Field{}
	}
	for name, to := range e.Renames {
		e.Fields[name] = Field{To: to}
		e.Fields[name].check(doc, at+".fields."+name)
	}
	if own {
		e.adds = slices.Collect(maps.Keys(e.Fields))
	}
	for i := range e.Stored {
		s := &e.Stored[i]
		for char, code := range s.Escapes {
			first, _ := utf8.DecodeRuneInString(code)
			if utf8.RuneCountInString(char) != 1 || s.Escapes[string(first)] == "" {
				doc.Problemf(fmt.Sprintf("%s.stored[%d].escapes", at, i), "%q: want one character, stored as text whose first character is escaped too", char)
				continue
			}
			if s.escapes == nil {
				s.escapes = pattern.Escapes{}
			}
			s.escapes[[]rune(char)[0]] = code
		}
	}
}

func (f Field) check(doc *yamlfile.Doc, at string) {
	checkNames(doc, at, f.To)
	switch {
	case f.Unsupported != "":
	case len(f.To) == 0 || slices.Contains(f.To, ""):
		doc.Problemf(at, "needs the name of a stored field")
	case f.Values != nil && (len(f.Values) == 0 || slices.Contains(slices.Collect(maps.Values(f.Values)), "")):
		doc.Problemf(at+".values", "needs each value and what is stored for it")
	case f.Form == FormRegistry && len(f.To) != 2:
		doc.Problemf(at, "form registry takes two stored fields: the data and its type")
	case f.Join != "" && f.Form != "" || f.Values != nil && f.Join+f.Form != "":
		doc.Problemf(at, "takes only one of join, form and values")
	}
	for i, other := range f.Else {
		other.check(doc, fmt.Sprintf("%s.else[%d]", at, i))
	}
}
