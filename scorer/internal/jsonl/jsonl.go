// Package jsonl reads JSON Lines files that people and other tools wrote.
package jsonl

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxLine = 64 << 20

// Each decodes every line that is not blank and passes it to use. It reads
// UTF-8 and, after a byte order mark, UTF-16. Errors give name and the line.
func Each[T any](name string, r io.Reader, use func(T) error) error {
	rest := &io.LimitedReader{R: transform.NewReader(r, unicode.BOMOverride(transform.Nop))}
	lines := bufio.NewReader(rest)
	for number := 1; ; number++ {
		rest.N = maxLine + 1
		line, end := lines.ReadBytes('\n')
		if len(line) > maxLine {
			return fmt.Errorf("%s:%d: the line is longer than %d MiB", name, number, maxLine>>20)
		}
		if end != nil && !errors.Is(end, io.EOF) {
			return fmt.Errorf("reading %s: %w", name, end)
		}
		if line = bytes.TrimSpace(line); len(line) > 0 {
			var value T
			err := decode(line, &value)
			if err == nil {
				err = use(value)
			}
			if err != nil {
				return fmt.Errorf("%s:%d: %w", name, number, err)
			}
		}
		if end != nil {
			return nil
		}
	}
}

func decode(line []byte, value any) error {
	if bytes.HasPrefix(line, []byte("\ufeff")) {
		return errors.New("the line begins with a byte-order mark, as where two files were joined; remove it, or name the files one by one")
	}
	if line[0] != '{' {
		return fmt.Errorf("want one JSON object a line, and this one begins with %.12q", line)
	}
	err := json.Unmarshal(line, value)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%q: got %s, want %s", mismatch.Field, mismatch.Value, describe(mismatch.Type))
	} else if err != nil && bytes.Contains(line, []byte("}\r{")) {
		return errors.New("the lines end in CR alone; save the file with LF or CRLF")
	} else if err != nil {
		return fmt.Errorf("want one JSON object a line: %w", err)
	}
	return nil
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a number"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	}
	return "a whole number"
}
