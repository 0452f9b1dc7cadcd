package source

import (
	"strings"

	"labctl.invalid/labctl.git/internal/guest/probe"
)

// The accounts that labctl works as.
const (
	linuxAccount   = "root"
	windowsAccount = "labctl"
	// fallbackAccount serves on a Windows host that has no windowsAccount yet.
	fallbackAccount = "administrator"
)

// Housekeeping tells labctl's own activity in one source's events. The sensor
// marks it. Under a vendor agent it is what the account labctl does on Windows,
// and what root does over SSH without a terminal. It is not safe for concurrent use.
type Housekeeping struct {
	marked   bool
	fallback map[string]bool // by host
	sessions map[string]bool // Defend's ids of the entry leaders of labctl's sessions
}

// NewHousekeeping returns a filter that has observed nothing.
func (s *Source) NewHousekeeping() *Housekeeping {
	return &Housekeeping{marked: !s.Vendor, fallback: map[string]bool{}, sessions: map[string]bool{}}
}

// ObserveProbe takes the event of a probe that labctl sent to a Windows host.
// The last one says whether labctl works as Administrator there.
func (h *Housekeeping) ObserveProbe(e *Event) {
	if e.User == fallbackAccount || e.User == windowsAccount {
		h.fallback[e.Host] = e.User == fallbackAccount
	}
}

// Observe notes the session that a document describes. Defend describes one
// only in process events, and gives no more than its id in the others, so pass
// a whole batch here before asking Covers about any of it.
func (h *Housekeeping) Observe(d Document) {
	if id := d.Text("process.entry_leader.entity_id"); id != "" && inRootSession(d) {
		h.sessions[id] = true
	}
}

func inRootSession(d Document) bool {
	return d.Text("process.entry_leader.user.id") == "0" && d.Text("process.entry_leader.entry_meta.type") == "sshd" &&
		d.Text("process.entry_leader.interactive") != "true"
}

// Covers reports whether a document is housekeeping. Its view e has the range's host names.
func (h *Housekeeping) Covers(d Document, e *Event) bool {
	own := e.User == windowsAccount || e.User == fallbackAccount && h.fallback[e.Host]
	switch {
	case h.marked:
		return d.Text("labels.housekeeping") == "true"
	case strings.Contains(e.CommandLine, probe.Prefix), strings.Contains(d.Text("message", "full_log"), probe.Prefix):
		return true
	case strings.TrimSuffix(strings.ToLower(e.ParentName), ".exe") == "qemu-ga":
		return true
	case e.Kind == KindAuth: // A logon from inside the range is never labctl's.
		return (own || e.User == linuxAccount) && e.Outcome == "success" && e.SourceHost == ""
	}
	return own || e.User == "" && accountName(d.Text("winlog.user.name")) == windowsAccount || // PowerShell names its user only there.
		d.Text("data.audit.auid") == "0" && d.Text("data.audit.tty") == "(none)" ||
		inRootSession(d) || h.sessions[d.Text("process.entry_leader.entity_id")]
}
