package eventfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

// maxEventBytes bounds one event, and so the memory that reading takes.
const maxEventBytes = 16 << 20

var errTooLarge = fmt.Errorf("the event is larger than the limit of %d MiB, or a bracket or quote is not closed", maxEventBytes>>20)

const whiteSpace = " \t\r\n"

// splitJSON cuts a text of objects, which follow one another or stand in arrays, between two of them.
func splitJSON(r io.Reader, yield func(piece) bool) error {
	var rest []byte
	for line, inArray := 1, false; ; {
		data := append(buffers.Get().(*[pieceBytes]byte)[:0], rest...)
		if len(rest) > pieceBytes/2 {
			data = slices.Grow(data, len(rest))
		}
		data, err := fill(r, data)
		cut := 0
		if !inArray {
			cut = betweenLines(data)
		}
		if ended := err != nil; cut == 0 || ended {
			cut += betweenObjects(data[cut:], &inArray)
		}
		if errors.Is(err, io.EOF) || cut == 0 && len(data) > maxEventBytes {
			cut = len(data)
		}
		first := line
		rest, line = append(rest[:0], data[cut:]...), line+bytes.Count(data[:cut], []byte("\n"))
		more := yield(piece{data[:cut], func(data []byte, e *Event, visit func()) (int, error) {
			offset, err := e.decodeJSON(data, visit)
			if errors.Is(err, io.ErrUnexpectedEOF) && len(data) > maxEventBytes {
				offset, err = 0, errTooLarge
			}
			return first + bytes.Count(data[:offset], []byte("\n")), err
		}})
		switch {
		case errors.Is(err, io.EOF) && inArray:
			return fmt.Errorf("line %d: the file ends inside an array, so it has been cut short", line)
		case errors.Is(err, io.EOF) || !more:
			return nil
		case err != nil:
			return err
		}
	}
}

// fill reads until data is full. Unlike [io.ReadFull] it tells the end from a gzip stream that is cut short.
func fill(r io.Reader, data []byte) (_ []byte, err error) {
	for n := 0; len(data) < cap(data) && err == nil; data = data[:len(data)+n] {
		n, err = r.Read(data[len(data):cap(data)])
	}
	return data, err
}

// betweenLines finds the last line that opens an object straight after one has
// closed, or returns 0. JSON allows that only at the top, so nothing needs to be parsed.
func betweenLines(data []byte) int {
	at := bytes.LastIndex(data, []byte("\n{"))
	if at < 0 || !bytes.HasSuffix(bytes.TrimRight(data[:at], whiteSpace), []byte("}")) {
		return 0
	}
	return at + 1
}

// betweenObjects returns where the last whole object ends. It blanks the brackets
// and commas of an array around the objects, so that its parts can be read apart.
func betweenObjects(data []byte, inArray *bool) (cut int) {
	for i, depth := 0, 0; i < len(data); i++ {
		switch c := data[i]; {
		case c <= ' ' && depth > 0:
		case depth > 0 && c == '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		case c == '{' || c == '[' && (depth > 0 || *inArray):
			depth++
		case depth > 0 && (c == '}' || c == ']'):
			if depth--; depth == 0 {
				cut = i + 1
			}
		case depth > 0:
		case c == '[' || *inArray && (c == ',' || c == ']'):
			data[i], *inArray, cut = ' ', c != ']', i+1
		case c <= ' ':
			cut = i + 1
		default:
			return len(data) // The decoder will say what is wrong.
		}
	}
	return cut
}
