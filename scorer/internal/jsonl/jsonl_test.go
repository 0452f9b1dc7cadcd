package jsonl

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

type line struct{ Text string }

func lengths(r io.Reader) (all []int, err error) {
	err = Each("f", r, func(l line) error {
		all = append(all, len(l.Text))
		return nil
	})
	return all, err
}

// A reader that looks through the whole line after each byte takes hours over this.
func TestALongLineMayComeAByteAtATime(t *testing.T) {
	const size = 8 << 20
	got, err := lengths(iotest.OneByteReader(strings.NewReader(`{"Text":"` + strings.Repeat("x", size) + "\"}\r\n\n{}")))
	if fmt.Sprint(got) != fmt.Sprint([]int{size, 0}) || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"{}\n" + strings.Repeat(" ", maxLine+1): "f:2: the line is longer than 64 MiB",
		"\ufeff{}\n\ufeff{}\n":                  "f:2: the line begins with a byte-order mark",
		"[\n{}]":                                `f:1: want one JSON object a line, and this one begins with "["`,
		"{}\r{}\r":                              "f:1: the lines end in CR alone",
	} {
		if _, err := lengths(strings.NewReader(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func BenchmarkLongLine(b *testing.B) {
	text := `{"Text":"` + strings.Repeat("x", 32<<20) + `"}`
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := lengths(strings.NewReader(text)); err != nil {
			b.Fatal(err)
		}
	}
}
