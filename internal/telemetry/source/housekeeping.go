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
	fallback map[string]bool  // by host
	sessions map[string]bool  // Defend's ids of the entry leaders of labctl's sessions
	programs map[process]bool // labctl's on Windows
}

type process struct {
	host string
	pid  int
}

// NewHousekeeping returns a filter that has observed nothing.
func (s *Source) NewHousekeeping() *Housekeeping {
	return &Housekeeping{marked: !s.Vendor, fallback: map[string]bool{}, sessions: map[string]bool{}, programs: map[process]bool{}}
}

// ObserveProbe takes the event of a probe that labctl sent to a Windows host.
// The last one says whether labctl works as Administrator there.
func (h *Housekeeping) ObserveProbe(e *Event) {
	if e.User == fallbackAccount || e.User == windowsAccount {
		h.fallback[e.Host] = e.User == fallbackAccount
	}
}

// Observe notes the session or the program that a document describes. Defend's
// file events give only their session's id, and PowerShell's script blocks only
// their process's, so pass a whole batch here before asking Covers about any of it.
func (h *Housekeeping) Observe(d Document, e *Event) {
	if h.marked {
		return
	}
	if id := d.Text("process.entry_leader.entity_id"); id != "" && inRootSession(d) {
		h.sessions[id] = true
	}
	switch started := (process{e.Host, e.PID}); {
	case e.Kind != KindProcess || e.CommandLine == "":
	case h.isOwnAccount(e):
		h.programs[started] = true
	default:
		delete(h.programs, started) // Windows uses process ids again.
	}
}

func (h *Housekeeping) isOwnAccount(e *Event) bool {
	return e.User == windowsAccount || e.User == fallbackAccount && h.fallback[e.Host]
}

// isOwnScript reports whether a document is PowerShell's log of a script that labctl ran.
func (h *Housekeeping) isOwnScript(d Document, e *Event) bool {
	return d.Text("winlog.channel", "data.win.system.channel") == "Microsoft-Windows-PowerShell/Operational" &&
		(accountName(d.Text("winlog.user.name")) == windowsAccount || h.programs[process{e.Host, d.Number("winlog.process.pid", "data.win.system.processID")}])
}

func inRootSession(d Document) bool {
	return d.Text("process.entry_leader.user.id") == "0" && d.Text("process.entry_leader.entry_meta.type") == "sshd" &&
		d.Text("process.entry_leader.interactive") != "true"
}

// Covers reports whether a document is housekeeping. Its view e has the range's host names.
func (h *Housekeeping) Covers(d Document, e *Event) bool {
	own := h.isOwnAccount(e)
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
	return own || h.isOwnScript(d, e) ||
		d.Text("data.audit.auid") == "0" && d.Text("data.audit.tty") == "(none)" ||
		inRootSession(d) || h.sessions[d.Text("process.entry_leader.entity_id")]
}
