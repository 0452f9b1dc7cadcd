package eventfile

// This file finds an object's names and values without decoding them. Reading
// tokens from a JSON library took most of a backtest's time, so the library is
// left to say what is wrong with an object that this code refuses.

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const maxDepth = 100

var errNotUTF8 = errors.New("the text is not UTF-8; save the file as UTF-8")

// decodeJSON passes each object in data to visit. On an error it says where in data.
func (e *Event) decodeJSON(data []byte, visit func()) (offset int, err error) {
	text, inArray := view(data), false
	for start := skipSpace(text, 0); start < len(text); start = skipSpace(text, start) {
		switch c := text[start]; {
		case c == '[' && !inArray || inArray && (c == ',' || c == ']'):
			start, inArray = start+1, c != ']'
			continue
		case c != '{':
			return start, notAnObject(text[start:])
		}
		e.reset()
		end := e.readValue(text, start, "", 0)
		if end < 0 {
			offset, err = e.explain(text[start:])
			return start + offset, err
		}
		if e.JSON = text[start:end]; !utf8.ValidString(e.JSON) {
			return start + strings.IndexRune(e.JSON, utf8.RuneError), errNotUTF8
		}
		if err := e.recognize(); err != nil {
			return start, err
		}
		visit()
		start = end
	}
	if inArray {
		return len(text), io.ErrUnexpectedEOF
	}
	return 0, nil
}

func notAnObject(text string) error {
	switch {
	case strings.HasPrefix(text, "\ufeff"):
		return errors.New("a byte-order mark stands before it, as when files have been joined; give the files themselves")
	case text[0] == '<':
		return errors.New("this is XML; save the events as .evtx or JSON")
	}
	return errors.New("not a JSON object; events must be in an .evtx file or in JSON")
}

// explain says why readValue refused the object that text starts with, and where.
func (e *Event) explain(text string) (offset int, err error) {
	// NXLog writes some names twice, and Windows can cut a text in the middle of a surrogate pair.
	err = jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)).SkipValue()
	switch fault, ok := errors.AsType[*jsontext.SyntacticError](err); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return 0, io.ErrUnexpectedEOF
	case ok:
		return min(int(fault.ByteOffset), len(text)), fault.Err
	case len(e.text) > maxEventBytes:
		return 0, errTooLarge
	}
	return 0, fmt.Errorf("the event nests deeper than the limit of %d levels", maxDepth)
}

func skipSpace(text string, at int) int {
	for at < len(text) && text[at] <= ' ' && (text[at] == ' ' || text[at] == '\n' || text[at] == '\r' || text[at] == '\t') {
		at++
	}
	return at
}

// readValue adds the value that starts at a place, and all within it, under a
// name. It returns where the value ends, or -1 if it is not JSON or past a limit.
func (e *Event) readValue(text string, at int, name string, depth int) int {
	if at == len(text) {
		return -1
	}
	switch text[at] {
	case '"':
		end, escaped := endOfString(text, at)
		if escaped {
			e.fields = append(e.fields, field{name: name, value: text[at:end], kind: quoted})
		} else if end > 0 {
			e.fields = append(e.fields, field{name: name, value: text[at+1 : end-1], kind: plain})
		}
		return end
	case '{':
		return e.readMembers(text, at, name, depth+1, '}')
	case '[':
		return e.readMembers(text, at, name, depth+1, ']')
	}
	return e.readLiteral(text, at, name)
}

func (e *Event) readMembers(text string, at int, name string, depth int, closing byte) int {
	e.fields = append(e.fields, field{name: name})
	if at = skipSpace(text, at+1); at < len(text) && text[at] == closing {
		return at + 1
	}
	for depth <= maxDepth && len(e.text) <= maxEventBytes {
		inner := name
		if closing == '}' {
			if inner, at = e.readName(text, at, name); at < 0 {
				break
			}
		}
		if at = e.readValue(text, at, inner, depth); at < 0 {
			break
		}
		if at = skipSpace(text, at); at < len(text) && text[at] == closing {
			return at + 1
		} else if at == len(text) || text[at] != ',' {
			break
		}
		at = skipSpace(text, at+1)
	}
	return -1
}

// readName returns a member's dotted name, and where its value starts.
func (e *Event) readName(text string, at int, prefix string) (name string, value int) {
	if at == len(text) || text[at] != '"' {
		return "", -1
	}
	end, escaped := endOfString(text, at)
	if end < 0 {
		return "", -1
	}
	if name = text[at+1 : end-1]; escaped {
		name = e.unquote(text[at:end])
	}
	if end = skipSpace(text, end); end == len(text) || text[end] != ':' {
		return "", -1
	}
	return e.join(prefix, name), skipSpace(text, end+1)
}

func (e *Event) readLiteral(text string, at int, name string) int {
	end, digits := at, true
	for ; end < len(text) && text[end] > ' ' && text[end] != ',' && text[end] != '}' && text[end] != ']'; end++ {
		digits = digits && '0' <= text[end] && text[end] <= '9'
	}
	switch value := text[at:end]; {
	case value == "null":
		e.fields = append(e.fields, field{name: name})
	case digits && (len(value) == 1 || value != "" && value[0] != '0') || json.Valid([]byte(value)):
		e.fields = append(e.fields, field{name: name, value: value, kind: literal})
		if whole, ok := strings.CutSuffix(value, ".0"); ok { // as pandas writes a column that has gaps
			e.fields = append(e.fields, field{name: name, value: whole, kind: respelt})
		}
	default:
		return -1
	}
	return end
}

// endOfString returns the place after the string that opens at a place, or -1.
func endOfString(text string, at int) (end int, escaped bool) {
	for at++; ; {
		switch at = skipPlain(text, at); {
		case at == len(text) || text[at] < ' ':
			return -1, false
		case text[at] == '"':
			return at + 1, escaped
		case text[at] != '\\':
			at++
		case at+1 < len(text) && escapes[text[at+1]] != 0:
			at, escaped = at+2, true
		case at+5 < len(text) && text[at+1] == 'u' && strings.Trim(text[at+2:at+6], "0123456789abcdefABCDEF") == "":
			at, escaped = at+6, true
		default:
			return -1, false
		}
	}
}

// skipPlain goes eight bytes at a time to the next quote, backslash or control character, or nearly to the end.
func skipPlain(text string, at int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(text); at += 8 {
		b := text[at : at+8]
		word := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 | uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		// A byte that is below what is taken from it borrows, which sets its top bit.
		if found := (((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones) | (word - ' '*ones)) &^ word & tops; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	return at
}
