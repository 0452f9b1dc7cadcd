package detect

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"path"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/inventory"
)

// feed is what differs between agents: where their events land, and their shape.
type feed struct {
	indices  string   // comma-separated patterns
	suffix   string   // ends the names of the range's own among indices that ranges share
	layouts  []string // the Sigma layouts of those indices
	ingested string   // the field that holds the server's time of arrival
	// interval is how often the indices are worth asking for news.
	interval time.Duration
	// refresh says that new events are not searchable at once.
	refresh bool
	// commands are the fields in which a probe's argument may turn up.
	commands []string
	// stamps are fields, the first present of which is equal in an event and its repeat.
	stamps []string

	view         func(document) Event
	identity     func(document) string // "" if a repeat cannot be told from a new event
	housekeeping func(document, *Event) bool
}

func feedOf(r *inventory.Range) feed {
	switch r.SIEM.Agent {
	case inventory.AgentDefend:
		return elasticFeed(Namespace(r.Name))
	case inventory.AgentWazuh:
		return wazuhFeed()
	}
	return feed{
		indices:  auditIndex(r.Name),
		suffix:   r.Name,
		layouts:  []string{"audit"},
		ingested: "event.ingested",
		interval: 10 * time.Millisecond,
		commands: []string{"process.command_line"},
		view:     ecsView,
		identity: func(d document) string { return d.text("event.id") },
		housekeeping: func(d document, _ *Event) bool {
			return d.text("labels.housekeeping") == "true"
		},
	}
}

const vendorInterval = 50 * time.Millisecond

func elasticFeed(namespace string) feed {
	var indices []string
	for _, dataset := range []string{"endpoint.events.*", "endpoint.alerts*", "system.*", "windows.*", "winlog.*", "auditd_manager.*"} {
		indices = append(indices, "logs-"+dataset+"-"+namespace)
	}
	return feed{
		indices:  strings.Join(indices, ","),
		suffix:   namespace,
		layouts:  []string{"defend", "winlog"},
		ingested: "event.ingested",
		interval: vendorInterval,
		refresh:  true,
		commands: []string{"process.command_line", "process.args"},
		stamps:   []string{"@timestamp"},
		view:     ecsView,
		// A reverted guest counts its ids and records again, so the time is part of the identity.
		identity: func(d document) string {
			id := d.text("event.id", "winlog.record_id", "log.offset", "auditd.sequence")
			if id == "" {
				return ""
			}
			return d.join("event.dataset", "winlog.channel", "@timestamp") + id
		},
		housekeeping: byAdministrator,
	}
}

func wazuhFeed() feed {
	commands := []string{"data.win.eventdata.commandLine"}
	for _, digit := range "01234567" {
		commands = append(commands, "data.audit.execve.a"+string(digit))
	}
	return feed{
		indices:  "wazuh-archives-4.x-*", // The archives hold every event that the alerts do.
		layouts:  []string{"wazuh"},
		ingested: "timestamp",
		interval: vendorInterval,
		refresh:  true,
		commands: commands,
		stamps:   []string{"data.win.system.systemTime", "data.audit.id"},
		view:     wazuhView,
		identity: func(d document) string {
			switch {
			case d.text("data.win.system.eventRecordID") != "":
				return d.join("data.win.system.channel", "data.win.system.eventRecordID", "data.win.system.systemTime")
			case d.text("data.audit.id") != "":
				return d.text("full_log") // It holds the kernel's time and serial number.
			}
			return ""
		},
		housekeeping: byAdministrator,
	}
}

// byAdministrator recognises labctl's own activity where the agent does not mark
// it. labctl works as Administrator on Windows, and on Linux as root over SSH
// without a terminal. Root's services are no housekeeping.
func byAdministrator(d document, e *Event) bool {
	switch {
	case strings.Contains(e.CommandLine, probe.Prefix), strings.TrimSuffix(strings.ToLower(e.ParentName), ".exe") == "qemu-ga":
		return true
	case e.Kind == KindAuth: // A logon from inside the range is never labctl's.
		return (e.User == "administrator" || e.User == "root") && e.Outcome == "success" && e.SourceHost == ""
	}
	return e.User == "administrator" ||
		d.text("data.audit.auid") == "0" && d.text("data.audit.tty") == "(none)" ||
		d.text("process.entry_leader.user.id") == "0" && d.text("process.entry_leader.entry_meta.type") == "sshd" &&
			d.text("process.entry_leader.interactive") != "true"
}

// eventID is the same for an event and its repeats. stored names the document
// in the agent's index, and stands in when the event has no identity.
func (f *feed) eventID(d document, host, stored string) string {
	return digest("evt-", host, cmp.Or(f.identity(d), stored))
}

func digest(prefix string, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return prefix + hex.EncodeToString(sum[:10])
}

// streamName drops the prefix of a data stream's backing index, so that the
// patterns in compiled rules match what is left.
func streamName(index string) string { return strings.TrimPrefix(index, ".ds-") }

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// narrow turns a rule's index patterns into ones that leave other ranges out.
func (f *feed) narrow(patterns []string) []string {
	narrowed := slices.Clone(patterns)
	for i, pattern := range patterns {
		if stem, open := strings.CutSuffix(pattern, "-*"); open && f.suffix != "" && (strings.HasPrefix(stem, "logs-") || pattern == auditIndex("*")) {
			narrowed[i] = stem + "-" + f.suffix
		}
	}
	return narrowed
}

// read returns the view of a document, with the agent's spelling of the host.
func (f *feed) read(d document) Event {
	e := f.view(d)
	if e.Kind == KindProcess && e.Domain == "" {
		e.Domain = urlDomain(e.CommandLine)
	}
	return e
}
