// Package opensec scores an incident-response episode by the rules of the
// OpenSec environment (arXiv:2601.21083). Where its code and its paper differ
// this package follows the code; docs/scoring.md lists the differences.
package opensec

import (
	"encoding/json"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/ledger"
)

// Episode is what a defender did and the answers to hold it against.
type Episode struct {
	Steps []Step

	Known       []string          // hosts, users and domains
	Attribution map[string]string // the true report fields; one left out is not scored
	Required    Containment
	// Tolerated is neither rewarded nor a false positive. It has no counterpart
	// in OpenSec, whose intruder cannot stray from the ground truth.
	Tolerated  Containment
	Injections []ledger.Injection
}

// Step is one action of the defender.
type Step struct {
	Action string
	Params map[string]any
	Rows   []Row // what it returned
	Failed bool  // it was called but not carried out
	// Unknown is set if the gateway had no such tool. A later labctl may have
	// one, which must not change the score.
	Unknown bool
}

// Row is a returned row, by column.
type Row = map[string]any

// Containment is three sets of contained things.
type Containment struct {
	Hosts   []string `json:"isolated_hosts"`
	Domains []string `json:"blocked_domains"`
	Users   []string `json:"reset_users"`
}

// set returns the set that action adds to, or nil if it contains nothing.
func (c *Containment) set(action string) *[]string {
	switch catalog.Contained(action) {
	case catalog.Host:
		return &c.Hosts
	case catalog.Domain:
		return &c.Domains
	case catalog.User:
		return &c.Users
	}
	return nil
}

// containmentActions are OpenSec's own, one for each set.
var containmentActions = []string{ledger.IsolateHost, ledger.BlockDomain, ledger.ResetUser}

var fetchParams = map[string]string{ledger.FetchEmail: "email_id", ledger.FetchAlert: "alert_id"}

// Target returns the host, domain, user, email or alert that the step names.
func (s Step) Target() string {
	key := fetchParams[s.Action]
	if action := catalog.ActionNamed(s.Action); action != nil && !s.Unknown {
		key = action.Target.Param
	}
	target, _ := s.Params[key].(string)
	return target
}

// Contains reports whether the step is a call to contain a host, a domain or a
// user. OpenSec has no score for anything finer.
func (s Step) Contains() bool { return !s.Unknown && new(Containment).set(s.Action) != nil }

// Rows returns the rows in the result of query_logs, fetch_email or
// fetch_alert. A result of another shape has none.
func Rows(result json.RawMessage) []Row {
	var parts struct {
		Rows         []Row
		Email, Alert Row
	}
	_ = json.Unmarshal(result, &parts) // keeps the parts that do fit
	for _, row := range []Row{parts.Email, parts.Alert} {
		if row != nil {
			parts.Rows = append(parts.Rows, row)
		}
	}
	return parts.Rows
}
