package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"labctl.invalid/labctl.git/internal/guest/winstate"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision"
)

// WindowsLicense is how a Windows host's licence stands, going by its last check.
type WindowsLicense struct {
	Host string `json:"host"`
	// License is nil if the host has not reported one.
	*winstate.License
	// DaysLeft is set for an evaluation.
	DaysLeft *int   `json:"days_left,omitempty"`
	Detail   string `json:"detail"`
}

// WindowsLicenses returns a row for each Windows host that has a VM.
func (l *Lab) WindowsLicenses(status provision.Status) []WindowsLicense {
	return windowsLicenses(l.services.Dirs.Range(l.Spec.Name), windowsHosts(l.Spec, status), time.Now())
}

// checkWindows reports on each Windows host that has a VM.
func (l *Lab) checkWindows(ctx context.Context) []provision.Finding {
	if !hasWindows(l.Spec) {
		return nil
	}
	status, err := l.Status(ctx)
	if err != nil {
		return nil // The cluster's own checks say why it cannot be read.
	}
	return windowsFindings(l.services.Dirs.Range(l.Spec.Name), windowsHosts(l.Spec, status), time.Now())
}

func hasWindows(spec *inventory.Range) bool {
	return slices.ContainsFunc(spec.Hosts, func(h inventory.Host) bool { return h.OS.Windows() })
}

// windowsHosts leaves out hosts without a VM, whose reports are those of an earlier one.
func windowsHosts(spec *inventory.Range, status provision.Status) []string {
	var names []string
	for _, h := range status.Hosts {
		if h.VMID != 0 && spec.Host(h.Name).OS.Windows() {
			names = append(names, h.Name)
		}
	}
	return names
}

func windowsLicenses(stateDir string, hosts []string, now time.Time) []WindowsLicense {
	var rows []WindowsLicense
	for _, host := range hosts {
		report, _ := winstate.Load(stateDir, host) // Without one the licence is unknown, and doctor says why.
		row := WindowsLicense{Host: host, License: report.License, Detail: report.License.Describe(now)}
		if row.License != nil && row.Evaluation {
			row.DaysLeft = new(report.License.DaysLeft(now))
		}
		rows = append(rows, row)
	}
	return rows
}

func windowsFindings(stateDir string, hosts []string, now time.Time) []provision.Finding {
	var findings []provision.Finding
	for _, host := range hosts {
		add := func(detail, fix string) {
			findings = append(findings, provision.Finding{Check: "windows", OK: fix == "", Detail: fmt.Sprintf("%s: %s", host, detail), Fix: fix})
		}
		report, err := winstate.Load(stateDir, host)
		switch problems := report.Problems(now); {
		case errors.Is(err, fs.ErrNotExist):
			add("its licence and labctl's account there have not been checked", "Run labctl up.")
		case err != nil:
			add(err.Error(), "Run labctl verify, which asks the host again.")
		case len(problems) == 0:
			add(report.License.Describe(now), "")
		default:
			for _, problem := range problems {
				add(problem.Detail, problem.Fix)
			}
		}
	}
	return findings
}
