// Package layout describes where a product stores each log source and field
// that Sigma names, and what it does to the values. Layouts are data files.
package layout

import (
	"cmp"
	"embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
	"labctl.invalid/labctl.git/internal/base/yamlfile"
)

//go:embed data
var data embed.FS

// shipped lists the files of each layout, in the order in which they apply.
var shipped = map[string][]string{
	"audit":  {"audit"},
	"defend": {"defend"},
	"wazuh":  {"windows", "wazuh"},
	"winlog": {"windows", "winlog"},
}

// Names returns the names of the layouts.
func Names() []string { return slices.Sorted(maps.Keys(shipped)) }

// Layout holds a product's log sources by name, such as windows/process_creation.
type Layout struct {
	Name    string
	Sources map[string]*Source
	defined map[string]*Source // also those that are not collected
	refused []entry
}

// Load returns a shipped layout with the mapping files applied to it in order.
func Load(name string, extensions ...string) (*Layout, error) {
	return LoadAt(Site{}, name, extensions...)
}

// LoadAt is Load for one site. The mapping files apply last, so they can undo what the site narrows.
func LoadAt(site Site, name string, extensions ...string) (*Layout, error) {
	if shipped[name] == nil {
		return nil, fmt.Errorf("unknown layout %q; %s", name, yamlfile.Hint(name, Names()))
	}
	files := slices.Clone(shipped[name])
	for _, file := range site.Files {
		files = append(files, "range/"+file)
	}
	entries := site.entries()
	for i, path := range slices.Concat(files, extensions) {
		own, read := i >= len(files), yamlfile.Read
		if !own {
			path, read = "data/"+path+".yml", data.ReadFile
		}
		text, err := read(path)
		if err != nil {
			return nil, fmt.Errorf("reading a mapping file: %w", err)
		}
		if entries, err = appendFile(entries, path, text, own); err != nil {
			return nil, err
		}
	}
	l := &Layout{Name: name, Sources: map[string]*Source{}, defined: map[string]*Source{}}
	for _, name := range defined(entries) {
		s := newSource(name, entries)
		l.defined[name] = s
		if why := cmp.Or(s.unsupported, s.uncollected()); why != "" {
			l.refused = append(l.refused, entry{For: []string{name}, Unsupported: why})
		} else {
			l.Sources[name] = s
		}
	}
	for _, e := range entries {
		if e.Unsupported != "" {
			l.refused = append(l.refused, e)
		}
	}
	return l, nil
}

// defined returns the names of the log sources that the entries select events for.
func defined(entries []entry) (names []string) {
	for _, e := range entries {
		if e.Select != nil {
			names = append(names, e.For...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Why says why the layout lacks a log source, if it knows.
func (l *Layout) Why(source string) string {
	for _, e := range l.refused {
		if covers(e.For, source) {
			return e.Unsupported
		}
	}
	return ""
}

// covers reports whether name is one of names, or a part of one as windows/security/process_creation is.
func covers(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool {
		prefix, open := strings.CutSuffix(n, "*")
		rest, below := strings.CutPrefix(name, prefix)
		return below && (open || rest == "" || rest[0] == '/' && strings.Contains(n, "/"))
	})
}

// Source is one log source in a layout.
type Source struct {
	Name     string
	Index    []string
	Select   map[string][]string // what its events have, by Sigma or stored field; * is any value
	Except   map[string][]string // likewise, any of which rules an event out
	Fields   map[string]Field
	Keywords []string // stored fields that keywords search besides those of Fields
	Note     string

	other  []string
	has    []string
	stored []storedEntry

	limits      map[string]limit // by Sigma field
	unsupported string
}

func newSource(name string, entries []entry) *Source {
	s := &Source{Name: name, Fields: map[string]Field{}, limits: map[string]limit{}}
	var added []string
	for _, e := range entries {
		if !covers(e.For, name) {
			continue
		}
		if e.Index != nil {
			s.Index = e.Index
		}
		if e.Select != nil && slices.Contains(e.For, name) {
			s.Select, s.unsupported = e.Select, ""
		}
		if e.Except != nil {
			s.Except = e.Except
		}
		if e.Collected {
			s.unsupported = ""
			clear(s.limits)
		}
		for _, l := range e.Only {
			s.limits[l.Field] = l
		}
		s.unsupported = cmp.Or(e.Unsupported, s.unsupported)
		if e.Other != nil {
			s.other = e.Other
		}
		if e.Note != "" {
			s.Note = e.Note
		}
		maps.Copy(s.Fields, e.Fields)
		s.has, added = append(s.has, e.Has...), append(added, e.adds...)
		s.Keywords, s.stored = append(s.Keywords, e.Keywords...), append(s.stored, e.Stored...)
	}
	if s.has != nil {
		s.has = append(s.has, added...)
		maps.DeleteFunc(s.Fields, func(name string, _ Field) bool { return !s.carries(name) })
	}
	return s
}

// recordFields are in the header of every event, whatever else it has.
var recordFields = []string{"Channel", "Computer", "ComputerName", "EventID", "Level", "Message", "Provider_Name"}

func (s *Source) carries(name string) bool {
	_, mapped := s.Fields[name]
	return s.has == nil || slices.Contains(s.has, name) || mapped && slices.Contains(recordFields, name)
}

// Field returns where a Sigma field is stored, or why it is not.
func (s *Source) Field(name string) (Field, error) {
	f, ok := s.Fields[name]
	switch {
	case f.Unsupported != "":
		return f, fmt.Errorf("%s has no field %s: %s", s.Name, name, f.Unsupported)
	case ok:
		return f, nil
	case s.other != nil && s.carries(name) && !strings.Contains(name, "*"):
		first, size := utf8.DecodeRuneInString(name)
		for _, other := range s.other {
			f.To = append(f.To, strings.Replace(strings.Replace(other, "{name}", string(unicode.ToLower(first))+name[size:], 1), "{Name}", name, 1))
		}
		return f, nil
	}
	if meant := yamlfile.Suggest(name, s.names()); meant != "" {
		return f, fmt.Errorf("%s has no field %s; did you mean %s?", s.Name, name, meant)
	}
	return f, fmt.Errorf("%s has no field %s", s.Name, name)
}

// Selector returns where a key of Select or Except is stored. A key such as a.b|c.d names either field.
func (s *Source) Selector(key string) Field {
	if f, err := s.Field(key); err == nil && !strings.Contains(key, ".") {
		return f
	}
	return Field{To: strings.Split(key, "|")}
}

func (s *Source) names() []string {
	names := slices.AppendSeq(slices.Clone(s.has), maps.Keys(s.Fields))
	slices.Sort(names)
	return slices.Compact(names)
}

// Known returns every field that the source names, and with a * in its stored
// name, those that it takes without naming them.
func (s *Source) Known() []Field {
	var fields []Field
	for _, name := range s.names() {
		if f, err := s.Field(name); err == nil {
			fields = append(append(fields, f), f.Else...)
		}
	}
	for _, other := range s.other {
		if prefix, _, _ := strings.Cut(other, "{"); s.has == nil {
			fields = append(fields, Field{To: []string{prefix + "*"}})
		}
	}
	return fields
}

// Stored is how a field of the index behaves.
type Stored struct {
	Name     string
	Type     string
	Overflow bool // long values are left out of the index
	Escapes  pattern.Escapes
	Drops    []string // values that are left out of the document
	Trims    bool     // spaces at a value's end are cut
}

// Stored describes a field of the index. Unless the layout says otherwise it is a keyword.
func (s *Source) Stored(name string) Stored {
	out := Stored{Name: name, Type: "keyword"}
	for i := range s.stored {
		e := &s.stored[i]
		if !covers(e.Fields, name) {
			continue
		}
		if e.Type != "" {
			out.Type = e.Type
		}
		if e.escapes != nil {
			out.Escapes = e.escapes
		}
		if e.Drops != nil {
			out.Drops = e.Drops
		}
		out.Overflow, out.Trims = out.Overflow || e.Overflow, out.Trims || e.Trims
	}
	return out
}

// storedNames returns the stored fields that the source reads. Some end in *.
func (s *Source) storedNames() (names []string) {
	fields := append(s.Known(), Field{To: s.Keywords})
	for _, key := range slices.Concat(slices.Collect(maps.Keys(s.Select)), slices.Collect(maps.Keys(s.Except))) {
		fields = append(fields, s.Selector(key))
	}
	for _, f := range fields {
		names = append(names, f.To...)
	}
	return names
}

// Types returns the type of every stored field that the layout names.
func (l *Layout) Types() map[string]string {
	types := map[string]string{"@timestamp": "date"}
	for _, name := range slices.Sorted(maps.Keys(l.Sources)) {
		s := l.Sources[name]
		for _, stored := range s.storedNames() {
			if !strings.Contains(stored, "*") {
				types[stored] = s.Stored(stored).Type
			}
		}
	}
	return types
}
