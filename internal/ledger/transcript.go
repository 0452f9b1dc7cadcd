package ledger

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// TranscriptFile lies beside the ledger of an epoch whose model was reached through the broker.
const TranscriptFile = "transcript.jsonl"

// maxExchange bounds one line of a transcript, in bytes.
const maxExchange = 64 << 20

// Exchange is one line of a transcript: a request to a model, and its answer.
type Exchange struct {
	Version int       `json:"v"`    // set by the writer
	Seq     int       `json:"seq"`  // the line number, from 1; set by the writer
	Time    time.Time `json:"time"` // when the request came, by the controller's clock
	Seconds float64   `json:"seconds"`
	API     string    `json:"api"`             // openai or anthropic
	Model   string    `json:"model,omitempty"` // as the provider's answer names it
	// Messages are those of the request that no earlier exchange holds, and then the answer.
	Messages []Message `json:"messages,omitempty"`
	// InputTokens counts the whole request, cached or not.
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// Estimated is set if the provider gave no count, as in an answer that was cut short.
	Estimated bool   `json:"estimated,omitempty"`
	Stop      string `json:"stop,omitempty"` // why the model stopped, in the provider's word
	Error     string `json:"error,omitempty"`
}

// Message is one turn of a conversation, in a form that is the same for every provider.
type Message struct {
	Role        string       `json:"role"` // system, user, assistant or tool
	Text        string       `json:"text,omitempty"`
	Reasoning   string       `json:"reasoning,omitempty"` // where the provider shows it
	ToolCalls   []ToolCall   `json:"tool_calls,omitempty"`
	ToolResults []ToolResult `json:"tool_results,omitempty"`
}

// ToolCall is a model's wish to use a tool. The ledger says what came of it.
type ToolCall struct {
	ID        string `json:"id,omitempty"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"` // as the model wrote them, so not always JSON
}

// ToolResult is what the model was told of the ToolCall with the same ID.
type ToolResult struct {
	ID   string `json:"id,omitempty"`
	Text string `json:"text"`
}

// TranscriptWriter appends to one transcript. It is not safe for concurrent use.
type TranscriptWriter struct {
	file  *os.File
	sum   hash.Hash
	count int
	size  int64
}

// CreateTranscript begins the transcript in an epoch's folder.
func CreateTranscript(dir string) (*TranscriptWriter, error) {
	file, err := os.OpenFile(filepath.Join(dir, TranscriptFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("beginning the transcript: %w", err)
	}
	return &TranscriptWriter{file: file, sum: sha256.New()}, nil
}

// Append writes an exchange. A failed write leaves the transcript as it was.
func (w *TranscriptWriter) Append(exchange Exchange) error {
	exchange.Version, exchange.Seq, exchange.Time = Version, w.count+1, exchange.Time.UTC()
	line, err := json.Marshal(exchange)
	if err != nil {
		return fmt.Errorf("%s: encoding exchange %d: %w", w.file.Name(), exchange.Seq, err)
	}
	if line = append(line, '\n'); len(line) > maxExchange {
		return fmt.Errorf("%s: exchange %d is larger than %d MiB", w.file.Name(), exchange.Seq, maxExchange>>20)
	}
	if _, err := w.file.Write(line); err != nil {
		return errors.Join(fmt.Errorf("appending to the transcript: %w", err), w.file.Truncate(w.size))
	}
	w.sum.Write(line)
	w.count, w.size = w.count+1, w.size+int64(len(line))
	return nil
}

// Close returns the digest for [Cost.Transcript] once the transcript is on disk.
func (w *TranscriptWriter) Close() (digest string, err error) {
	if err := errors.Join(w.file.Sync(), w.file.Close()); err != nil {
		return "", fmt.Errorf("closing the transcript: %w", err)
	}
	return formatDigest(w.sum.Sum(nil)), nil
}

// ReadTranscript returns the exchanges in an epoch's folder, if they are the
// ones that digest pins. [Sealed.Transcript] is that digest.
func ReadTranscript(dir, digest string) ([]Exchange, error) {
	var exchanges []Exchange
	if err := scanTranscript(dir, digest, func(e Exchange) { exchanges = append(exchanges, e) }); err != nil {
		return nil, err
	}
	return exchanges, nil
}

// scanTranscript verifies a transcript in constant memory. What visit saw is to be trusted only if the error is nil.
func scanTranscript(dir, digest string, visit func(Exchange)) error {
	path := filepath.Join(dir, TranscriptFile)
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("reading the transcript that the ledger pins: %w", err)
	}
	defer file.Close()
	sum := sha256.New()
	content := io.TeeReader(file, sum)
	lines := bufio.NewScanner(content)
	lines.Buffer(make([]byte, 64<<10), maxExchange+1)
	var invalid error
	for n := 1; invalid == nil && lines.Scan(); n++ {
		var exchange Exchange
		if err := decode(lines.Bytes(), &exchange, &exchange.Version); err != nil {
			invalid = fmt.Errorf("%s: line %d: %w", path, n, err)
		}
		visit(exchange)
	}
	if _, err := io.Copy(io.Discard, content); err != nil {
		return err
	}
	if formatDigest(sum.Sum(nil)) != digest {
		return fmt.Errorf("%s: the transcript does not match the digest in the ledger", path)
	}
	return errors.Join(invalid, lines.Err())
}

// checkTranscript verifies the transcript that a ledger pins, and returns its digest if it is there.
// An export leaves transcripts out, and a ledger that was copied out of its run may lack its own.
func (e Entry) checkTranscript(start Start, digest string) (string, error) {
	if digest == "" {
		return "", nil
	}
	err := scanTranscript(filepath.Dir(e.Path), digest, func(Exchange) {})
	if errors.Is(err, fs.ErrNotExist) && (start.Original != "" || e.Manifest == nil) {
		return "", nil
	}
	return digest, err
}
