package sensor

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

const (
	queueSize  = 20000
	batchBytes = 256 << 10
	linger     = 20 * time.Millisecond
	// A snapshot may catch requests in flight, and after every revert those wait
	// for their timeout. So a batch holds up the next for no longer than
	// turnLimit, until maxInFlight are waiting.
	turnLimit   = 250 * time.Millisecond
	maxInFlight = 16
	// maxText keeps a field below the search cluster's limit for one term.
	maxText = 8000
	maxArgs = 256
)

// Shipper posts events to the intake, and holds them while it is away.
type Shipper struct {
	url, token string
	hosts      map[string]string
	client     *http.Client
	queue      chan []byte
	dropped    atomic.Int64
}

// NewShipper returns a shipper for the intake at a host and port. hosts maps
// the range's addresses to its hosts' names.
func NewShipper(intake, token string, hosts map[string]string) *Shipper {
	// A kept connection would be dead after a revert.
	transport := &http.Transport{DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: 900 * time.Millisecond}).DialContext}
	return &Shipper{
		url: "http://" + intake + "/v1/events", token: token, hosts: hosts,
		client: &http.Client{Transport: transport, Timeout: 20 * time.Second},
		queue:  make(chan []byte, queueSize),
	}
}

// Report completes an event and queues it. It never blocks: when the queue is
// full the event is dropped and counted. Concurrent calls are safe.
func (s *Shipper) Report(event ecs.Event) {
	event["event.id"], event["event.kind"] = newID(), "event"
	event["agent.type"], event["host.os.type"] = "labctl-sensor", "linux"
	event["source.domain"] = s.hosts[event.Text("source.ip")]
	event["destination.domain"] = s.hosts[event.Text("destination.ip")]
	shorten(event)
	line, err := json.Marshal(event.Document())
	if err != nil {
		log.Printf("dropping an event: %v", err)
		return
	}
	select {
	case s.queue <- append(line, '\n'):
	default:
		s.dropped.Add(1)
	}
}

// newID mixes in the time, because a reverted guest may draw the same random
// numbers again.
func newID() string {
	sum := sha256.Sum256(fmt.Append(nil, rand.Text(), time.Now().UnixNano()))
	return hex.EncodeToString(sum[:16])
}

func shorten(event ecs.Event) {
	for field, value := range event {
		switch value := value.(type) {
		case string:
			event[field] = value[:min(len(value), maxText)]
		case []string:
			var kept []string
			room := maxText
			for _, text := range value[:min(len(value), maxArgs)] {
				if room > 0 {
					kept = append(kept, text[:min(len(text), room)])
					room -= len(text)
				}
			}
			event[field] = kept
		}
	}
}

// Run sends until ctx ends.
func (s *Shipper) Run(ctx context.Context) {
	var sending errgroup.Group
	sending.SetLimit(maxInFlight)
	for batch := s.nextBatch(ctx); batch != nil; batch = s.nextBatch(ctx) {
		if dropped := s.dropped.Swap(0); dropped > 0 {
			log.Printf("dropped %d events while the queue was full", dropped)
		}
		turn, pass := context.WithTimeout(ctx, turnLimit)
		sending.Go(func() error {
			defer pass()
			return s.deliver(ctx, batch)
		})
		<-turn.Done()
	}
	_ = sending.Wait() // Delivery fails only when ctx ends.
}

// nextBatch returns nil when ctx ends.
func (s *Shipper) nextBatch(ctx context.Context) []byte {
	var batch []byte
	var enough <-chan time.Time
	for len(batch) < batchBytes {
		select {
		case <-ctx.Done():
			return nil
		case <-enough:
			return batch
		case line := <-s.queue:
			if batch == nil {
				enough = time.After(linger)
			}
			batch = append(batch, line...)
		}
	}
	return batch
}

func (s *Shipper) deliver(ctx context.Context, batch []byte) error {
	for attempt := 0; ; attempt++ {
		err := s.post(ctx, batch)
		if err == nil {
			return nil
		}
		if attempt == 0 {
			log.Printf("sending events: %v; trying on", err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(time.Duration(attempt+1)*100*time.Millisecond, time.Second)):
		}
	}
}

// post returns an error if the batch should be sent again.
func (s *Shipper) post(ctx context.Context, batch []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(batch))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", "application/x-ndjson")
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge:
		log.Printf("the intake refused a batch for good: %s", response.Status)
	case status >= http.StatusMultipleChoices:
		return fmt.Errorf("the intake answered %s", response.Status)
	}
	return nil
}
