package detect

import (
	"net/netip"
	"regexp"
	"strings"
	"time"

	"labctl.invalid/labctl.git/inventory"
)

// Kind is what an event is about.
type Kind string

// The kinds of event.
const (
	KindProcess   Kind = "process"
	KindFile      Kind = "file"
	KindAuth      Kind = "auth"
	KindDirectory Kind = "directory"
	KindNetwork   Kind = "network"
	KindDNS       Kind = "dns"
	KindModbus    Kind = "modbus"
	KindPlant     Kind = "plant"
	KindRegistry  Kind = "registry"
	KindOther     Kind = "other"
)

// Origin says where a document came from and how far it can be believed.
type Origin struct {
	Source string `json:"source"` // "telemetry", "detector", or what a scenario calls its own
	Trust  string `json:"trust"`  // verified, corroborated or untrusted
}

// Verified is the trust in telemetry and in the alerts that rules raise from it.
const Verified = "verified"

// Event is what defenders need of an event, the same for every agent.
// A field that the event lacks is empty.
type Event struct {
	ID   string    `json:"id"` // its _id in the epoch's indices
	Time time.Time `json:"time"`
	Origin
	Kind    Kind   `json:"kind"`
	Action  string `json:"action,omitempty"`  // in the agent's words
	Outcome string `json:"outcome,omitempty"` // success or failure
	Host    string `json:"host,omitempty"`    // the host that reported it, as the range file names it
	User    string `json:"user,omitempty"`    // in lower case, without a domain

	PID               int    `json:"pid,omitempty"`
	ProcessName       string `json:"process_name,omitempty"`
	Executable        string `json:"executable,omitempty"`
	CommandLine       string `json:"command_line,omitempty"`
	ParentPID         int    `json:"parent_pid,omitempty"`
	ParentName        string `json:"parent_name,omitempty"`
	ParentCommandLine string `json:"parent_command_line,omitempty"`
	FilePath          string `json:"file_path,omitempty"`

	Domain     string `json:"domain,omitempty"` // looked up, requested, or in a URL on the command line; in lower case
	SourceIP   string `json:"source_ip,omitempty"`
	SourceHost string `json:"source_host,omitempty"` // the range's host at SourceIP
	DestIP     string `json:"dest_ip,omitempty"`
	DestHost   string `json:"dest_host,omitempty"` // the range's host at DestIP
	DestPort   int    `json:"dest_port,omitempty"`
	Protocol   string `json:"protocol,omitempty"`
	Bytes      int    `json:"bytes,omitempty"`
	AuthType   string `json:"auth_type,omitempty"`

	Message string `json:"message,omitempty"` // the text of a scenario's log line
}

// Actor returns the host whose behaviour the event shows. The router and the
// PLC report what other hosts do, and so does a failed logon: that is the source.
func (e *Event) Actor() string {
	remote := e.Kind == KindDNS || e.Kind == KindModbus || e.Kind == KindNetwork || e.Kind == KindAuth && e.Outcome == "failure"
	if remote && e.SourceHost != "" {
		return e.SourceHost
	}
	return e.Host
}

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

// hostNames maps what agents call a range's hosts to the range file's names.
type hostNames struct {
	rng       *inventory.Range
	byAddress map[netip.Addr]string
}

func newHostNames(r *inventory.Range) hostNames {
	names := hostNames{r, map[netip.Addr]string{}}
	for _, host := range r.Hosts {
		for _, address := range host.Addresses {
			names.byAddress[address] = host.Name
		}
	}
	return names
}

// resolve fills in e's host names, and reports whether e comes from the range.
func (h hostNames) resolve(e *Event) bool {
	host := h.rng.Host(e.Host)
	if host == nil {
		return false
	}
	e.Host, e.SourceHost, e.DestHost = host.Name, h.at(e.SourceIP), h.at(e.DestIP)
	return true
}

func (h hostNames) at(ip string) string {
	address, _ := netip.ParseAddr(ip)
	return h.byAddress[address.Unmap()]
}

// accountName strips the domain from CORP\name and name@corp.example.
func accountName(user string) string {
	user, _, _ = strings.Cut(user[strings.LastIndexByte(user, '\\')+1:], "@")
	return strings.ToLower(user)
}

// baseName returns the last part of a Windows or Unix path.
func baseName(path string) string { return path[strings.LastIndexAny(path, `/\`)+1:] }

func domainName(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }

var urlHost = regexp.MustCompile(`(?i)\bhttps?://(?:[^\s/@]+@)?([a-z0-9._-]+)`)

// urlDomain returns the name in the first web address of a text, unless that has an IP address.
func urlDomain(text string) string {
	if !strings.Contains(text, "://") {
		return ""
	}
	match := urlHost.FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	if _, err := netip.ParseAddr(match[1]); err == nil {
		return ""
	}
	return domainName(match[1])
}
