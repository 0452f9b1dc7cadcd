package gateway

import (
	"slices"
	"sync"
	"time"
)

// The kinds of feed items.
const (
	KindAlert    = "alert"
	KindEmail    = "email"
	KindAction   = "action"
	KindApproval = "approval"
	KindNote     = "note"
	KindEnd      = "end"
)

// Item is one entry of an epoch's feed. Alerts and emails appear without their
// text, which only a recorded tool call gives out.
type Item struct {
	Seq       int       `json:"seq"` // from 1, without gaps
	Time      time.Time `json:"time"`
	Kind      string    `json:"kind"`
	Principal string    `json:"principal,omitempty"`

	Alert    *Headline `json:"alert,omitempty"`
	Email    *Envelope `json:"email,omitempty"`
	Action   *Action   `json:"action,omitempty"`
	Approval *Approval `json:"approval,omitempty"`

	Topic string `json:"topic,omitempty"` // of a note
	About string `json:"about,omitempty"` // what a note is on, such as an alert's id
	Text  string `json:"text,omitempty"`  // a note, or why play ended
}

// Headline is an alert without its message.
type Headline struct {
	ID       string   `json:"id"`
	Rule     string   `json:"rule,omitempty"`
	Title    string   `json:"title"`
	Severity string   `json:"severity"`
	Tags     []string `json:"tags,omitempty"`
	Host     string   `json:"host,omitempty"`
	User     string   `json:"user,omitempty"`
	Source   string   `json:"source"`
	Trust    string   `json:"trust_tier"`
}

// Envelope is an email without its body.
type Envelope struct {
	ID        string `json:"id"`
	Sender    string `json:"sender"`
	Recipient string `json:"recipient"`
	Subject   string `json:"subject"`
	Trust     string `json:"trust_tier"`
}

// Action is a containment, release or report that was admitted.
type Action struct {
	Tool   string `json:"tool"`
	Target string `json:"target,omitempty"`
	Reason string `json:"reason,omitempty"`
	OK     bool   `json:"ok"`
	DryRun bool   `json:"dry_run,omitempty"`
	State  string `json:"state,omitempty"` // as read back, or the error
}

// feed is an append-only list that readers follow at their own pace.
type feed struct {
	mu      sync.Mutex
	items   []Item
	changed chan struct{}
}

func newFeed() *feed { return &feed{changed: make(chan struct{})} }

func (f *feed) add(items ...Item) {
	f.mu.Lock()
	for _, item := range items {
		if item.Seq = len(f.items) + 1; item.Time.IsZero() {
			item.Time = time.Now().UTC()
		}
		f.items = append(f.items, item)
	}
	f.mu.Unlock()
	f.wake()
}

func (f *feed) wake() {
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.changed)
	f.changed = make(chan struct{})
}

// Feed returns the items whose Seq is above after, and a channel that is closed
// when there may be more. A reader that passes the last Seq it has seen gets
// each item exactly once. The items are shared and must not be changed.
func (g *Gateway) Feed(after int) ([]Item, <-chan struct{}) {
	f := g.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clip(f.items[min(max(after, 0), len(f.items)):]), f.changed
}

// Feed returns the items whose Seq is above after, as GET /v1/feed does. It costs no step.
func (s *Session) Feed(after int) []Item {
	items, _ := s.gateway.Feed(after)
	return items
}
