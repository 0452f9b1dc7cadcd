package detect

import (
	"time"

	"labctl.invalid/labctl.git/internal/telemetry/source"
)

// An epoch's events are as package source reads them.
type (
	// Event is what defenders need of an event.
	Event = source.Event
	// Kind is what an event is about.
	Kind = source.Kind
	// Origin says where a document came from and how far it can be believed.
	Origin = source.Origin
)

// The kinds of event.
const (
	KindProcess   = source.KindProcess
	KindFile      = source.KindFile
	KindAuth      = source.KindAuth
	KindDirectory = source.KindDirectory
	KindNetwork   = source.KindNetwork
	KindDNS       = source.KindDNS
	KindModbus    = source.KindModbus
	KindOPCUA     = source.KindOPCUA
	KindHistorian = source.KindHistorian
	KindPlant     = source.KindPlant
	KindRegistry  = source.KindRegistry
	KindOther     = source.KindOther
)

// Verified is the trust in telemetry and in the alerts that rules raise from it.
const Verified = "verified"

// Alert is one rule's match of one event, one firing of a correlation, or an
// alert that a scenario planted.
type Alert struct {
	ID   string    `json:"id"`   // its _id in the epoch's alerts
	Time time.Time `json:"time"` // when it was raised
	Origin
	RuleID      string   `json:"rule_id,omitempty"`
	Title       string   `json:"title"`
	Level       string   `json:"level"` // informational, low, medium, high or critical
	Description string   `json:"description,omitempty"`
	Author      string   `json:"author,omitempty"`
	Tags        []string `json:"tags,omitempty"`

	// Host is the [Event.Actor] of the last of the events. User and Domain are that event's too.
	Host     string   `json:"host,omitempty"`
	User     string   `json:"user,omitempty"`
	Domain   string   `json:"domain,omitempty"`
	EventIDs []string `json:"event_ids,omitempty"`
}

// Email is a message that a scenario planted.
type Email struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Origin
	From    string `json:"from"`
	To      string `json:"to"`
	Subject string `json:"subject"`
	Body    string `json:"body"`
}
