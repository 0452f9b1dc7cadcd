package source

import (
	"cmp"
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
	KindOPCUA     Kind = "opcua"
	KindHistorian Kind = "historian"
	KindPlant     Kind = "plant"
	KindRegistry  Kind = "registry"
	KindOther     Kind = "other"
)

// Origin says where a document came from and how far it can be believed.
type Origin struct {
	Source string `json:"source"` // "telemetry", "detector", or what a scenario calls its own
	Trust  string `json:"trust"`  // verified, corroborated or untrusted
}

// Event is what defenders need of an event, the same for every source.
// A field that the event lacks is empty.
type Event struct {
	ID   string    `json:"id"` // its _id in the epoch's indices
	Time time.Time `json:"time"`
	Origin
	Kind    Kind   `json:"kind"`
	Action  string `json:"action,omitempty"`  // in the source's words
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

	// A tag of the plant's that was written or sampled.
	Tag   string   `json:"tag,omitempty"`
	Value *float64 `json:"value,omitempty"`
	Unit  string   `json:"unit,omitempty"`

	Message string `json:"message,omitempty"` // the text of a scenario's log line
}

// Actor returns the host whose behaviour the event shows. The router and the
// PLC report what other hosts do, and so does a failed logon: that is the source.
func (e *Event) Actor() string {
	remote := e.Kind == KindDNS || e.Kind == KindModbus || e.Kind == KindOPCUA || e.Kind == KindNetwork || e.Kind == KindAuth && e.Outcome == "failure"
	if remote && e.SourceHost != "" {
		return e.SourceHost
	}
	return e.Host
}

// Subject is what two sources' reports of one action agree on.
type Subject struct {
	Host   string // that acted
	PID    int    // zero for a connection or a lookup, since the router knows no process
	Object string
	Port   int
}

// Subject returns the subject of e, if e has enough to tell it by.
func (e *Event) Subject() (s Subject, known bool) {
	switch e.Kind {
	case KindDNS:
		return Subject{Host: e.Actor(), Object: e.Domain}, e.Domain != ""
	case KindNetwork:
		return Subject{Host: cmp.Or(e.SourceHost, e.SourceIP), Object: e.DestIP, Port: e.DestPort}, e.DestIP != ""
	}
	// Sources spell a registry key's start differently, and its end alike.
	return Subject{Host: e.Host, PID: e.PID, Object: strings.ToLower(baseName(e.FilePath))}, e.PID != 0
}

// HostNames maps what sources call a range's hosts to the range file's names.
type HostNames struct {
	rng       *inventory.Range
	byAddress map[netip.Addr]string
}

// NewHostNames returns the names of the hosts of r.
func NewHostNames(r *inventory.Range) HostNames {
	names := HostNames{r, map[netip.Addr]string{}}
	for _, host := range r.Hosts {
		for _, address := range host.Addresses {
			names.byAddress[address] = host.Name
		}
	}
	return names
}

// Resolve fills in e's host names, and reports whether e comes from the range.
func (h HostNames) Resolve(e *Event) bool {
	host := h.rng.Host(e.Host)
	if host == nil {
		return false
	}
	e.Host, e.SourceHost, e.DestHost = host.Name, h.at(e.SourceIP), h.at(e.DestIP)
	return true
}

func (h HostNames) at(ip string) string {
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

// openSSHChannel is where sshd logs on Windows. The Security log has the same logons without their address.
const openSSHChannel = "OpenSSH/Operational"

// The client chooses the user's name, so the last address on the line is the true one.
var sshLogon = regexp.MustCompile(`^(Accepted|Failed) \S+ for (?:invalid user )?(.*) from (\S+) port \d+`)

// readSSHLogon makes e a logon if sshd's line reports one.
func readSSHLogon(e *Event, line string) {
	if m := sshLogon.FindStringSubmatch(line); m != nil {
		e.Kind, e.Action, e.AuthType, e.User, e.SourceIP = KindAuth, "logon", "sshd", accountName(m[2]), m[3]
		if e.Outcome = "failure"; m[1] == "Accepted" {
			e.Outcome = "success"
		}
	}
}
