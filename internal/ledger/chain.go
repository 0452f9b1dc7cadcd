package ledger

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// MaxRecord bounds one line of a ledger, in bytes.
const MaxRecord = 16 << 20

// A line is its record's JSON with a hash, and in a seal a signature, as the
// last keys. Both have a fixed width, so the hashed bytes are found by position
// and nothing depends on how JSON is written again.
const (
	hashKey      = `,"hash":"`
	signatureKey = `,"signature":"`
	hashWidth    = 2 * sha256.Size
	signedWidth  = 2 * ed25519.SignatureSize
)

// chain is the state after some records.
type chain struct {
	count   int
	head    string
	size    int64
	last    time.Time
	sealed  bool // the last record is a seal
	journal bool
}

func (c *chain) hash(content []byte) string {
	h := sha256.New()
	h.Write([]byte(c.head))
	h.Write(content)
	return hex.EncodeToString(h.Sum(nil))
}

func (c *chain) advance(rec *Record, hash string, size int) {
	c.count, c.head, c.last, c.sealed = c.count+1, hash, rec.Time, rec.Seal != nil
	c.size += int64(size)
	if rec.Start != nil {
		c.journal = rec.Start.Journal
	}
}

// encode returns the line that would follow the chain, and its hash.
func (c *chain) encode(rec *Record, key ed25519.PrivateKey) (line []byte, hash string, err error) {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(rec); err != nil {
		return nil, "", err
	}
	buf.Truncate(buf.Len() - len("}\n"))
	hash = c.hash(buf.Bytes())
	buf.WriteString(hashKey + hash + `"`)
	if rec.Seal != nil {
		buf.WriteString(signatureKey + sign(key, sealPurpose, hash) + `"`)
	}
	buf.WriteString("}\n")
	if buf.Len() > MaxRecord {
		return nil, "", fmt.Errorf("%d bytes, and the limit is %d", buf.Len(), MaxRecord)
	}
	return buf.Bytes(), hash, nil
}

// cutField takes a fixed-width string field off the end of line.
func cutField(line []byte, key string, width int) (rest []byte, value string) {
	at := len(line) - len(key) - width - 1
	if at < 0 || string(line[at:at+len(key)]) != key || line[len(line)-1] != '"' {
		return line, ""
	}
	return line[:at], string(line[at+len(key) : len(line)-1])
}

// accept checks that line follows the chain, and advances past it.
func (c *chain) accept(line []byte, trusted ed25519.PublicKey) (*Record, error) {
	if c.sealed && !c.journal {
		return nil, errors.New("something was added after the seal")
	}
	rec := new(Record)
	if err := decode(line, rec, &rec.Version); err != nil {
		return nil, fmt.Errorf("not a valid record: %w", err)
	}
	content, signature := cutField(bytes.TrimSuffix(line, []byte("}\n")), signatureKey, signedWidth)
	content, hash := cutField(content, hashKey, hashWidth)
	switch {
	case rec.Seq != c.count+1:
		return nil, fmt.Errorf("it is numbered %d: records were moved, removed or repeated", rec.Seq)
	case hash != c.hash(content):
		return nil, errors.New("it does not match its hash: it was edited or comes from another ledger")
	case rec.Body() == nil:
		return nil, fmt.Errorf("no body of the kind %.40q", rec.Kind)
	case (rec.Start != nil) != (c.count == 0):
		return nil, errors.New("the first record, and no other, must be a start")
	case (rec.Seal != nil) != (signature != ""):
		return nil, errors.New("a seal, and no other record, must be signed")
	}
	if seal := rec.Seal; seal != nil {
		if seal.Count != c.count || seal.Head != c.head {
			return nil, errors.New("the seal covers other records than those before it")
		}
		if err := checkSignature(trusted, seal.Key, sealPurpose, hash, signature); err != nil {
			return nil, fmt.Errorf("seal: %w", err)
		}
	}
	c.advance(rec, hash, len(line))
	return rec, nil
}

// RecordError names the first record of a ledger that fails verification.
type RecordError struct {
	Path string
	Seq  int
	Err  error
}

func (e *RecordError) Error() string { return fmt.Sprintf("%s: record %d: %v", e.Path, e.Seq, e.Err) }
func (e *RecordError) Unwrap() error { return e.Err }

var (
	errTorn     = errors.New("the line is cut short")
	errEmpty    = errors.New("the file is empty")
	errUnsealed = errors.New("no seal: the ledger was cut short, or its epoch has not ended")
)

// errNoNewline is errTorn for a seal that is whole but for its line end.
var errNoNewline = fmt.Errorf("%w: the seal has lost its final newline, as some editors save a file", errTorn)

func (c *chain) whyTorn(line []byte, trusted ed25519.PublicKey) error {
	trial := *c
	if rec, err := trial.accept(slices.Concat(line, []byte("\n")), trusted); err == nil && rec.Seal != nil {
		return errNoNewline
	}
	return errTorn
}

// scan verifies r line by line in constant memory, passing each good record to
// visit. It returns the chain up to the last of them. It does not require a seal.
func scan(path string, r io.Reader, trusted ed25519.PublicKey, visit func(*Record)) (chain, error) {
	var c chain
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), MaxRecord+1)
	lines.Split(splitKeepingNewline)
	for lines.Scan() {
		line := lines.Bytes()
		if cause := resaved(line); cause != nil {
			return c, &RecordError{path, c.count + 1, cause}
		}
		if line[len(line)-1] != '\n' && (!c.sealed || c.journal) {
			return c, &RecordError{path, c.count + 1, c.whyTorn(line, trusted)}
		}
		rec, err := c.accept(line, trusted)
		if err != nil {
			return c, &RecordError{path, c.count + 1, err}
		}
		visit(rec)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return c, &RecordError{path, c.count + 1, fmt.Errorf("the line is longer than %d MiB", MaxRecord>>20)}
	}
	return c, lines.Err()
}

func splitKeepingNewline(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i+1], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}
