package eventfile

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// NXLog writes some names twice, and Windows can cut a text in the middle of a surrogate pair.
var jsonOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

var errNotUTF8 = errors.New("the text is not UTF-8; save the file as UTF-8")

// decodeJSON passes each object in data to visit. On an error it says where in data.
func (e *Event) decodeJSON(data []byte, visit func()) (offset int, err error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(data), jsonOptions...)
	for {
		next := d.PeekKind()
		start := len(data) - len(bytes.TrimLeft(data[d.InputOffset():], whiteSpace+strings.Repeat(",", d.StackDepth())))
		switch {
		case start == len(data) && d.StackDepth() == 0:
			return 0, nil
		case next == '[' && d.StackDepth() == 0 || next == ']':
			_, err = d.ReadToken()
		case next != '{':
			return start, notAnObject(data[start:])
		default:
			e.reset()
			if err = e.readValue(d, ""); err == nil {
				e.JSON = view(data[start:d.InputOffset()])
				if !utf8.ValidString(e.JSON) {
					return start + len(e.JSON) - len(strings.TrimLeftFunc(e.JSON, func(r rune) bool { return r != utf8.RuneError })), errNotUTF8
				}
				err = e.recognize()
			}
			if err == nil {
				visit()
			}
		}
		if fault, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			if err = fault.Err; !errors.Is(err, io.ErrUnexpectedEOF) {
				start = min(int(fault.ByteOffset), len(data))
			}
		}
		if err != nil {
			return start, err
		}
	}
}

func notAnObject(text []byte) error {
	switch {
	case bytes.HasPrefix(text, []byte("\ufeff")):
		return errors.New("a byte-order mark stands before it, as when files have been joined; give the files themselves")
	case bytes.HasPrefix(text, []byte("<")):
		return errors.New("this is XML; save the events as .evtx or JSON")
	}
	return errors.New("not a JSON object; events must be in an .evtx file or in JSON")
}

// readValue adds the decoder's next value, and all within it, under a name.
func (e *Event) readValue(d *jsontext.Decoder, name string) error {
	next := d.PeekKind()
	if next != '{' && next != '[' {
		raw, err := d.ReadValue()
		f := field{name: name, value: view(raw), kind: literal}
		switch {
		case err != nil:
			return err
		case next == 'n':
			f.value, f.kind = "", noValue
		case next == '"' && bytes.IndexByte(raw, '\\') >= 0:
			f.kind = quoted
		case next == '"':
			f.value, f.kind = f.value[1:len(raw)-1], plain
		}
		e.fields = append(e.fields, f)
		return nil
	}
	e.fields = append(e.fields, field{name: name})
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != next+2 { // ASCII has each closing bracket two places on.
		inner := name
		if next == '{' {
			if inner, err = e.readName(d, name); err != nil {
				break
			}
		}
		err = e.readValue(d, inner)
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

func (e *Event) readName(d *jsontext.Decoder, prefix string) (string, error) {
	raw, err := d.ReadValue()
	switch {
	case err != nil:
		return "", err
	case len(e.text) > maxEventBytes:
		return "", errTooLarge
	case bytes.IndexByte(raw, '\\') >= 0:
		return e.join(prefix, e.unquote(view(raw))), nil
	}
	return e.join(prefix, view(raw[1:len(raw)-1])), nil
}
