// Package broker stands between a defender and a model's provider for one epoch.
//
// It holds the provider's key, passes on requests in OpenAI's and Anthropic's
// APIs, counts their tokens, keeps them within the epoch's caps and writes the
// transcript. At the end it says whether the provider let the defender down.
package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/ledger"
)

// ErrSpent means that a request does not fit within the caps.
var ErrSpent = errors.New("the budget for the model is spent")

// Config is what a broker needs for one epoch.
type Config struct {
	Provider Provider
	Caps     Caps
	// Dir receives the transcript.
	Dir string
	// Secrets are kept out of the transcript, as the provider's key and the broker's token are.
	Secrets []string
	// Asked, if set, is called before each request is passed on.
	Asked func()
}

// Broker is an [http.Handler]. Its methods are safe for concurrent use.
type Broker struct {
	provider Provider
	token    string
	asked    func()
	client   *http.Client
	hideKey  *strings.Replacer
	meter    *meter
	slots    chan struct{} // one for each request under way

	// life outlasts a client, so that one who hangs up is metered all the same. Stop ends it.
	life context.Context
	stop context.CancelFunc
	busy sync.WaitGroup

	mu       sync.Mutex
	recorder recorder
	latest   counted  // the last prompt that the provider counted
	working  *dialect // the last in which it answered, or nil
	trouble  *failure // why it has not answered since
	spent    error
}

// Open begins the transcript. The caller must Close the broker.
func Open(config Config) (*Broker, error) {
	writer, err := ledger.CreateTranscript(config.Dir)
	if err != nil {
		return nil, err
	}
	b := &Broker{
		provider: config.Provider, asked: config.Asked, token: "labctl_" + rand.Text(), hideKey: redactor(config.Provider.key),
		meter: newMeter(config.Caps, probeHold), slots: make(chan struct{}, maxRequests),
		client: &http.Client{
			Transport:     http.DefaultTransport.(*http.Transport).Clone(),
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	b.recorder = recorder{writer: writer, redact: redactor(append([]string{b.provider.key, b.token}, config.Secrets...)...), seen: map[[32]byte]int{}}
	b.life, b.stop = context.WithCancel(context.Background())
	return b, nil
}

// Token is the API key that clients give the broker. It is good for this epoch alone.
func (b *Broker) Token() string { return b.token }

// Variables point the official clients at the broker, which is served at url.
func (b *Broker) Variables(url string) []string {
	return []string{"OPENAI_BASE_URL=" + url + "/v1", "OPENAI_API_KEY=" + b.token, "ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=" + b.token}
}

// Stop ends the requests under way and refuses further ones. It may be repeated.
func (b *Broker) Stop() {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	b.busy.Wait()
}

// enter reserves the right to record, until b.busy.Done.
func (b *Broker) enter() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.life.Err() != nil {
		return false
	}
	b.busy.Add(1)
	return true
}

// Summary is what came of an epoch's requests.
type Summary struct {
	Cost ledger.Cost
	// Answered is set if the provider answered any of the defender's requests.
	Answered bool
	// Outage is set if the last of them failed, and the provider is to blame.
	Outage error
	// KeyRefused is set if the outage is that the provider does not accept the key.
	KeyRefused bool
	// Spent is set if one was refused for the caps.
	Spent error
}

// Close stops the broker and closes the transcript. If the defender had
// finished, a request that it left unanswered is no sign of an outage.
func (b *Broker) Close(ctx context.Context, finished bool) (Summary, error) {
	b.Stop()
	defer b.client.CloseIdleConnections()
	summary := Summary{Answered: b.working != nil, Spent: b.spent}
	if f := b.trouble; f != nil && (!f.cut || !finished) {
		// A slow answer or a refused request may be the defender's own doing. It is, if the provider is well.
		if unclear := f.mayBeTheRequest() || f == errUnanswered; !unclear || !b.probe(ctx) {
			summary.Outage = fmt.Errorf("the provider of %s failed: %w", b.provider.Model, f)
			summary.KeyRefused = f.status == http.StatusUnauthorized
		}
	}
	r := &b.recorder
	digest, err := r.writer.Close()
	summary.Cost = ledger.Cost{Metered: true, Estimated: r.estimated, Transcript: digest, Model: b.provider.Model, InputTokens: &r.input, OutputTokens: &r.output}
	if b.meter.caps.Price != nil {
		summary.Cost.USD = &r.usd
	}
	return summary, errors.Join(r.err, err)
}

// probeHold is kept back from the caps for the probe.
var probeHold = hold{input: 256, output: leastAnswer}

const probeTimeout = time.Minute

// probe reports whether the provider answers the simplest request.
func (b *Broker) probe(ctx context.Context) bool {
	d := b.working
	if d == nil {
		d = map[string]*dialect{OpenAI: chatCompletions, Anthropic: anthropicMessages}[b.provider.API]
	}
	r, err := d.parse(fmt.Appendf(nil, `{%q: [{"role": "user", "content": "This is labctl, checking the provider. Say OK."}]}`, d.history), b.provider.Model)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, failed := b.exchange(ctx, r, new(probeHold), nil, nil)
	return failed == nil
}
