package layout

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"labctl.invalid/labctl.git/detections/sigma/internal/match"
	"labctl.invalid/labctl.git/detections/sigma/internal/pattern"
	"labctl.invalid/labctl.git/internal/base/auditlog"
)

// Read returns a Sigma field's values in a stored document.
func (s *Source) Read(doc match.Event, name string) []string {
	field, err := s.Field(name)
	if err != nil {
		return nil
	}
	for _, f := range append([]Field{field}, field.Else...) {
		if values := s.read(doc, f); values != nil {
			return values
		}
	}
	return nil
}

func (s *Source) read(doc match.Event, f Field) (values []string) {
	if f.Form == FormRegistry {
		f.To = f.To[:1]
	}
	for _, name := range f.To {
		found, _ := match.Lookup(doc, name)
		for _, value := range found {
			value = s.Stored(name).Escapes.Undo(value)
			for _, original := range slices.Sorted(maps.Keys(f.Values)) {
				if f.Values[original] == value {
					value = original
					break
				}
			}
			switch f.Form {
			case FormHashes:
				value = strings.ToUpper(Algorithm(name) + "=" + value)
			case FormAuditCommand:
				value = auditlog.CommandLine(value)
			case FormAuditFile:
				value = auditlog.File(value)
			}
			values = append(values, value)
		}
	}
	if f.Form == FormHashes {
		f.Join = ","
	}
	if f.Join != "" && values != nil {
		return []string{strings.Join(values, f.Join)}
	}
	return values
}

// Document returns what the product would store for an event of this source
// that has Sigma's field names. Fields that it has no place for are left out.
func (s *Source) Document(event match.Event) match.Event {
	doc := match.Event{}
	for _, name := range flatNames(event, "") {
		f, err := s.Field(name)
		if values, _ := match.Lookup(event, name); err == nil {
			for _, value := range values {
				s.write(doc, f, value)
			}
		}
	}
	for key, values := range s.Select {
		if f := s.Selector(key); s.read(doc, f) == nil && len(values) > 0 {
			s.write(doc, f, values[0])
		}
	}
	return doc
}

func flatNames(event match.Event, prefix string) (names []string) {
	for _, key := range slices.Sorted(maps.Keys(event)) {
		if inner, ok := event[key].(map[string]any); ok {
			names = append(names, flatNames(inner, prefix+key+".")...)
		} else {
			names = append(names, prefix+key)
		}
	}
	return names
}

var dword = regexp.MustCompile(`^DWORD \((0x[[:xdigit:]]{8})\)$`)

func (s *Source) write(doc match.Event, f Field, value string) {
	for from, to := range f.Rewrite {
		value = strings.ReplaceAll(value, from, to)
	}
	switch {
	case f.Values != nil:
		for original, stored := range f.Values {
			if strings.EqualFold(original, value) {
				s.put(doc, f.To[:1], stored)
			}
		}
	case f.Join != "":
		parts, names := strings.SplitN(value, f.Join, len(f.To)), f.To
		if len(parts) == 1 && len(names) == 2 {
			names = names[1:] // a name without its domain
		}
		for i, part := range parts {
			s.put(doc, names[i:i+1], part)
		}
	case f.Form == FormHashes:
		for pair := range strings.SplitSeq(strings.ToLower(value), ",") {
			algorithm, digest, _ := strings.Cut(pair, "=")
			s.put(doc, slices.DeleteFunc(slices.Clone(f.To), func(name string) bool { return Algorithm(name) != algorithm }), digest)
		}
	case f.Form == FormList:
		for item := range strings.FieldsSeq(value) {
			s.put(doc, f.To, item)
		}
	case f.Form == FormAuditCommand:
		s.put(doc, f.To, auditlog.OfCommandLine(value))
	case f.Form == FormAuditFile:
		s.put(doc, f.To, auditlog.OfFile(value))
	case f.Form == FormRegistry:
		s.writeRegistry(doc, f.To, value)
	default:
		s.put(doc, f.To, value)
	}
}

func (s *Source) writeRegistry(doc match.Event, names []string, value string) {
	kind := "REG_SZ"
	if form := dword.FindStringSubmatch(value); form != nil {
		number, _ := strconv.ParseUint(form[1], 0, 32)
		kind, value = "REG_DWORD", fmt.Sprint(number)
	}
	switch value {
	case "Binary Data":
		kind = "REG_BINARY"
	case "(Empty)":
	default:
		s.put(doc, names[:1], value)
	}
	s.put(doc, names[1:], kind)
}

// put stores value in the first of the fields whose type takes it.
func (s *Source) put(doc match.Event, names []string, value string) {
	for _, name := range names {
		stored := s.Stored(name)
		if stored.Trims {
			value = strings.TrimRight(value, " ")
		}
		if slices.Contains(stored.Drops, value) {
			return
		}
		if stored.Takes(value) {
			set(doc, name, stored.Escapes.Apply(value))
			return
		}
	}
}

// Takes reports whether a field of this type can hold value.
func (s Stored) Takes(value string) bool {
	switch s.Type {
	case "ip":
		addr, err := netip.ParseAddr(value)
		return err == nil && addr.Zone() == ""
	case "long":
		number, err := strconv.ParseInt(value, 10, 64)
		return err == nil && strconv.FormatInt(number, 10) == value
	case "float":
		_, ok := pattern.Number(value)
		return ok && !strings.Contains(value, "x")
	case "boolean":
		return value == "true" || value == "false"
	case "date":
		_, ok := match.ParseTime(value)
		return ok && !strings.Contains(value, " ")
	}
	return true
}

// set adds a value at a dotted name, making an array of a second one.
func set(doc match.Event, name string, value any) {
	if head, rest, nested := strings.Cut(name, "."); nested {
		inner, ok := doc[head].(match.Event)
		if !ok {
			inner = match.Event{}
			doc[head] = inner
		}
		set(inner, rest, value)
		return
	}
	switch old := doc[name].(type) {
	case nil:
		doc[name] = value
	case []any:
		doc[name] = append(old, value)
	default:
		if old != value {
			doc[name] = []any{old, value}
		}
	}
}
