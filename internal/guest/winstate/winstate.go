// Package winstate keeps what each Windows guest said of its licence and of
// labctl's account at its last check. An expired guest shuts itself down, so
// doctor and status read these reports and do not ask the guests.
package winstate

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
)

// Account is labctl's own account in Windows guests.
const Account = "labctl"

const version = 1

// Report is one guest's answer.
type Report struct {
	Version int `json:"version"`
	// Account is the one that labctl was logged on as.
	Account string `json:"account"`
	// License is nil if Windows did not say.
	License *License `json:"license,omitempty"`
}

// License is the state of a guest's copy of Windows.
type License struct {
	Evaluation bool `json:"evaluation"`
	Activated  bool `json:"activated"`
	// Ends is when an evaluation starts to shut down every hour. Other editions never do.
	Ends time.Time `json:"ends,omitzero"`
}

// Parse reads the JSON that a guest's check printed at the time now.
func Parse(answer []byte, now time.Time) (Report, error) {
	var said struct {
		Account string
		// These are properties of the WMI class SoftwareLicensingProduct.
		License *struct {
			Description          string
			LicenseStatus        int
			GracePeriodRemaining int64 // in minutes
		}
	}
	if err := json.Unmarshal(answer, &said); err != nil {
		return Report{}, fmt.Errorf("reading the account and the licence: %w", err)
	}
	report := Report{Version: version, Account: said.Account}
	if product := said.License; product != nil && product.Description != "" {
		const licensed = 1
		report.License = &License{Evaluation: strings.Contains(product.Description, "TIMEBASED_EVAL"), Activated: product.LicenseStatus == licensed}
		if report.License.Evaluation {
			report.License.Ends = now.Add(time.Duration(product.GracePeriodRemaining) * time.Minute).UTC().Truncate(time.Second)
		}
	}
	return report, nil
}

func path(stateDir, host string) string { return filepath.Join(stateDir, "windows", host+".json") }

// Save replaces a host's report in the range's state folder.
func (r Report) Save(stateDir, host string) error {
	data, err := json.Marshal(r)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path(stateDir, host)), 0o700)
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(path(stateDir, host), data, 0o600)
}

// Load returns a host's last report. The error is [io/fs.ErrNotExist] if it has made none.
func Load(stateDir, host string) (Report, error) {
	data, err := os.ReadFile(path(stateDir, host))
	if err != nil {
		return Report{}, err
	}
	var report Report
	err = json.Unmarshal(data, &report)
	switch {
	case report.Version > version:
		return Report{}, fmt.Errorf("%s has version %d, and needs a newer labctl", path(stateDir, host), report.Version)
	case err != nil || report.Version < 1:
		return Report{}, fmt.Errorf("%s is damaged", path(stateDir, host))
	}
	return report, nil
}

// DaysLeft returns the whole days until an evaluation ends, and never less than 0.
func (l *License) DaysLeft(now time.Time) int { return max(0, int(l.Ends.Sub(now)/(24*time.Hour))) }

// Describe says in a few words how the licence stands. It may be called on nil.
func (l *License) Describe(now time.Time) string {
	switch {
	case l == nil:
		return "the state of its licence is unknown"
	case !l.Evaluation && l.Activated:
		return "Windows is activated"
	case !l.Evaluation:
		return "Windows is not activated, but is no evaluation and keeps running"
	case !now.Before(l.Ends):
		return "its evaluation has 0 days left, so it shuts down every hour"
	}
	left := fmt.Sprintf("%d days left", l.DaysLeft(now))
	if l.DaysLeft(now) == 1 {
		left = "1 day left"
	}
	if !l.Activated {
		return "its evaluation is not activated, and has " + left + " before it shuts down every hour"
	}
	return fmt.Sprintf("its evaluation has %s, until %s", left, l.Ends.Format(time.DateOnly))
}

// Problem is something about a guest that would spoil epochs.
type Problem struct{ Detail, Fix string }

// Problems lists what is wrong with the guest at the time now.
func (r Report) Problems(now time.Time) []Problem {
	var problems []Problem
	if l := r.License; l != nil && l.Evaluation && (!l.Activated || !now.Before(l.Ends)) {
		problems = append(problems, Problem{l.Describe(now),
			"Give the image a new build_label in packer_vars, then run labctl image build, labctl down and labctl up. docs/windows.md has other ways."})
	}
	if !strings.EqualFold(r.Account, Account) {
		problems = append(problems, Problem{fmt.Sprintf("labctl logs on as %s, so defenders cannot see what that account does", r.Account),
			"Run labctl up, which makes the account " + Account + ". No host, group or NetBIOS domain may have that name."})
	}
	return problems
}
