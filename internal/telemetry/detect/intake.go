package detect

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/source"
)

// Limits on one request to the intake.
const (
	maxIntakeBytes = 8 << 20
	maxEventBytes  = 256 << 10
	maxIntakeCalls = 4 // at once; the others wait
)

// IntakeKey is the secret from which every sensor's token is derived.
type IntakeKey []byte

// LoadIntakeKey reads the key at path, making one if there is none.
func LoadIntakeKey(path string) (IntakeKey, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("locking the intake's key: %w", err)
	}
	defer lock.Close()
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		key = []byte(rand.Text() + rand.Text())
		err = atomicfile.Write(path, key, 0o600)
	}
	if err == nil && len(key) < 32 {
		err = fmt.Errorf("%s is too short to be the intake's key", path)
	}
	return key, err
}

// Token returns the bearer token with which one host of one range adds events.
func (k IntakeKey) Token(rangeName, host string) string {
	subject := rangeName + "." + host
	mac := hmac.New(sha256.New, k)
	mac.Write([]byte(subject))
	return subject + "." + hex.EncodeToString(mac.Sum(nil))
}

func (k IntakeKey) authenticate(r *http.Request) (rangeName, host string, ok bool) {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return "", "", false
	}
	return parts[0], parts[1], hmac.Equal([]byte(token), []byte(k.Token(parts[0], parts[1])))
}

// NewIntake returns the server that sensors post to, for any number of ranges.
// Its one route, POST /v1/events, appends: nothing can be read, changed or deleted.
//
// The answer is 200 once the events are stored and searchable. Lines that can
// never be stored are listed in it, and do not hold up the others. After any
// 5xx the sensor sends the same events again; repeats are dropped by event.id.
func NewIntake(client *search.Client, key IntakeKey) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/events", &intake{client: client, key: key, calls: make(chan struct{}, maxIntakeCalls)})
	return mux
}

type intake struct {
	client   *search.Client
	key      IntakeKey
	calls    chan struct{}
	prepared atomic.Bool
}

// receipt is the intake's answer.
type receipt struct {
	Accepted int            `json:"accepted"`
	Rejected map[int]string `json:"rejected,omitempty"` // the cause, by line
}

func (in *intake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rangeName, host, ok := in.key.authenticate(r)
	if !ok {
		http.Error(w, "the bearer token is missing or wrong", http.StatusUnauthorized)
		return
	}
	// A guest that is reverted in the middle of a request never finishes it.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxIntakeBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, fmt.Sprintf("a request may hold up to %d MiB", maxIntakeBytes>>20), http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, "the request broke off", http.StatusRequestTimeout)
		return
	}
	in.calls <- struct{}{}
	answer, err := in.store(r.Context(), rangeName, host, body)
	<-in.calls
	if err != nil {
		// The cause names the cluster, of which guests learn nothing.
		in.prepared.Store(false)
		http.Error(w, "the search cluster did not take the events; send them again", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	json.NewEncoder(w).Encode(answer)
}

func (in *intake) store(ctx context.Context, rangeName, host string, body []byte) (receipt, error) {
	if !in.prepared.Load() {
		if err := putAuditTemplate(ctx, in.client); err != nil {
			return receipt{}, err
		}
		in.prepared.Store(true)
	}
	answer := receipt{Rejected: map[int]string{}}
	var docs []search.Doc
	var lines []int
	number, now := 0, time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	for line := range bytes.Lines(body) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		d, err := parseSensorEvent(line)
		if err != nil {
			answer.reject(number, err)
			continue
		}
		d.Set("host", "name", host)
		d.Set("event", "ingested", now)
		// The host is part of the id, so that no guest can use up another's.
		docs = append(docs, search.Doc{Index: source.SensorIndex(rangeName), ID: digest("", host, d.Text("event.id")), Source: d})
		lines = append(lines, number)
	}
	rejected, err := in.client.Append(ctx, docs, true)
	for i, cause := range rejected {
		answer.reject(lines[i], cause)
	}
	answer.Accepted = len(docs) - len(rejected)
	return answer, err
}

// reject notes the first hundred causes.
func (r *receipt) reject(line int, cause error) {
	if len(r.Rejected) < 100 {
		r.Rejected[line] = cause.Error()
	}
}

func parseSensorEvent(line []byte) (source.Document, error) {
	if len(line) > maxEventBytes {
		return nil, fmt.Errorf("an event may hold up to %d KiB", maxEventBytes>>10)
	}
	d, err := source.Parse(line)
	if err == nil && d.Text("event.id") == "" {
		err = errors.New("event.id is missing")
	}
	d.Clip()
	return d, err
}
