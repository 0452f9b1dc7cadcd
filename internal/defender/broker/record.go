package broker

import (
	"cmp"
	"crypto/sha256"
	"strings"

	"labctl.invalid/labctl.git/internal/ledger"
)

// maxTranscript is where an epoch's requests are refused, in bytes. Those that fail cost no tokens, so the caps do not bound it.
const maxTranscript = 128 << 20

// recorder writes the transcript, and adds up what it holds. It is not safe for concurrent use.
type recorder struct {
	writer *ledger.TranscriptWriter
	redact *strings.Replacer
	// seen counts how often the transcript holds each message. A conversation may repeat itself.
	seen map[[sha256.Size]byte]int
	size int

	input, output int64
	usd           float64
	estimated     bool
	err           error // the first failed write
}

// add records an exchange with those of the request's messages that are new, and the answer if there is one.
func (r *recorder) add(exchange ledger.Exchange, asked []ledger.Message, answered *answer, usd float64) {
	times := map[[sha256.Size]byte]int{}
	for _, m := range asked {
		id := identify(m)
		if times[id]++; times[id] > r.seen[id] {
			r.seen[id]++
			exchange.Messages = append(exchange.Messages, r.redacted(m))
		}
	}
	if answered.size() > 0 || exchange.Error == "" {
		m := answered.message()
		r.seen[identify(m)]++
		exchange.Messages = append(exchange.Messages, r.redacted(m))
	}
	r.input, r.output, r.usd = r.input+exchange.InputTokens, r.output+exchange.OutputTokens, r.usd+usd
	r.estimated = r.estimated || exchange.Estimated
	r.size += len(encode(exchange))
	r.err = cmp.Or(r.err, r.writer.Append(exchange))
}

// identify gives an answer the same identity when a client sends it back, without its reasoning or with its arguments respelt.
func identify(m ledger.Message) [sha256.Size]byte {
	calls := make([]ledger.ToolCall, len(m.ToolCalls))
	for i, c := range m.ToolCalls {
		if plain, err := canonical([]byte(cmp.Or(c.Arguments, "{}"))); err == nil {
			c.Arguments = plain
		}
		calls[i] = c
	}
	m.Reasoning, m.ToolCalls = "", calls
	return sha256.Sum256(encode(m))
}

func (r *recorder) redacted(m ledger.Message) ledger.Message {
	clean := ledger.Message{Role: m.Role, Text: r.redact.Replace(m.Text), Reasoning: r.redact.Replace(m.Reasoning)}
	for _, c := range m.ToolCalls {
		clean.ToolCalls = append(clean.ToolCalls, ledger.ToolCall{ID: c.ID, Name: c.Name, Arguments: r.redact.Replace(c.Arguments)})
	}
	for _, result := range m.ToolResults {
		clean.ToolResults = append(clean.ToolResults, ledger.ToolResult{ID: result.ID, Text: r.redact.Replace(result.Text)})
	}
	return clean
}

// redactor hides secrets. It leaves alone a key like "none", which a local server takes and any text may hold.
func redactor(secrets ...string) *strings.Replacer {
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= 8 {
			pairs = append(pairs, secret, "[redacted]")
		}
	}
	return strings.NewReplacer(pairs...)
}
