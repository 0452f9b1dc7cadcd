package yamlfile

import (
	"bufio"
	"io"

	"golang.org/x/text/encoding/unicode"
)

// TextReader reads as UTF-8, with no byte order mark, a stream in an encoding that
// [Text] accepts. It leaves line ends alone, and invalid UTF-8 to the caller.
func TextReader(r *bufio.Reader) io.Reader {
	head, _ := r.Peek(3) // The next read meets any error again.
	if order, ok := utf16Order(head); ok {
		return unicode.UTF16(order, unicode.UseBOM).NewDecoder().Reader(r)
	}
	if string(head) == "\ufeff" {
		_, _ = r.Discard(3) // They are in the buffer.
	}
	return r
}
