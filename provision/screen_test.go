package provision

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	node "labctl.invalid/labctl.git/internal/local/node/pve"
)

// view sends a word to a host's screen, which echoes it.
func view(host string) operation {
	return func(r *Range, ctx context.Context) error {
		screen, err := r.Screen(ctx, host)
		if err != nil {
			return err
		}
		defer screen.Close()
		fmt.Fprint(screen, "word")
		if echo, err := io.ReadAll(io.LimitReader(screen, 4)); string(echo) != "word" {
			return fmt.Errorf("the screen sent %q: %w", echo, err)
		}
		return nil
	}
}

func (w *world) desktopFinding() Finding {
	r := w.open()
	defer r.Close()
	findings := r.Doctor(w.Context())
	w.equal("failures", failures(findings), "")
	return findings[slices.IndexFunc(findings, func(f Finding) bool { return f.Check == "desktop" })]
}

func TestOnlyTheDesktopNeedsItsGrant(t *testing.T) {
	for _, version := range []int{8, 9} {
		acl := guideACL(t, version)
		guideSite(t, node.Config{Version: version, ACL: acl}, func(w *world) {
			w.do(w.makeTemplate("new"), up)
			w.refuses(view("ws01"), "lacks VM.Console", "labctl doctor")
			for _, commands := range []string{guideBlock(t, "LabctlDesktop"), regexp.MustCompile(`pveum .*`).FindString(w.desktopFinding().Detail)} {
				w.SetACL(granted(w, version, acl, commands))
				w.do(view("ws01"), isolate("ws01"), view("ws01"), revert(""), view("ws01"))
				w.equal("doctor", w.desktopFinding().Detail, "the token may open the hosts' screens")
			}
		})
	}
}

func TestAScreenThatCannotBeHadSaysWhyAndKeepsItsTicket(t *testing.T) {
	simulate(t, node.Config{}, func(w *world) {
		w.do(up)
		w.refuses(view("ws01"), "ws01 shows no screen", "labctl up")
		for _, fault := range []node.Fault{{Drop: true}, {Status: 401, Message: "invalid ticket"}} {
			w.once("GET", "vncwebsocket", fault)
			if err := w.try(view("ws01")); err == nil || !strings.Contains(err.Error(), "opening vncwebsocket") || strings.Contains(err.Error(), "PVEVNC") {
				w.Errorf("after %+v: got %v", fault, err)
			}
		}
		w.Client().Do(fmt.Sprintf("POST %d/status/stop", w.vm("ws01").ID), nil)
		w.refuses(view("ws01"), "ws01 is stopped")
	})
}

func TestAScreenOverHTTPS(t *testing.T) {
	w := newWorld(t, node.Config{})
	w.SetConfig(templateID, "vga", "std")
	w.do(up)
	site := w.Proxmox()
	w.spec.Proxmox.URL, w.spec.Proxmox.TLS = site.URL, site.TLS
	r, err := Open(w.spec, w.dir, nil)
	w.must(err)
	defer r.Close()
	w.must(view("ws01")(r, t.Context()))
}
