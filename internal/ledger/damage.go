package ledger

import (
	"bytes"
	"errors"
)

const cure = "; copy a run's files as binary, and do not save them from an editor"

// resaved says what an editor or a transfer has done to a file or a line that
// is checked byte for byte. It is nil if there is no sign of that.
func resaved(data []byte) error {
	switch {
	case len(data) == 0:
		return errors.New("it is empty")
	case bytes.HasPrefix(data, []byte("\xff\xfe")), bytes.HasPrefix(data, []byte("\xfe\xff")):
		return errors.New("it was saved as UTF-16" + cure)
	case bytes.HasPrefix(data, []byte("\ufeff")):
		return errors.New("it begins with a byte-order mark" + cure)
	case bytes.Contains(data, []byte("\r\n")):
		return errors.New("it was saved with CRLF line ends" + cure)
	case bytes.Contains(data, []byte("\r")): // JSON has it only as white space.
		return errors.New("it was saved with CR line ends" + cure)
	}
	return nil
}
