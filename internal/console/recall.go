package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/telemetry/recording"
	"labctl.invalid/labctl.git/inventory"
)

// recallFeed rebuilds a sealed round's feed. Alerts and emails come from its
// recording, or with less detail from its ledger.
func (c *Console) recallFeed(r *round) ([]gateway.Item, error) {
	f := recollection{intents: map[int]*ledger.Intent{}, requests: map[string]gateway.Approval{}}
	if i := slices.IndexFunc(c.config.Scenarios, func(s *inventory.Scenario) bool { return s.Name == r.debrief.Score.Scenario }); i >= 0 {
		f.planted = c.config.Scenarios[i].Evidence
	}
	if _, err := c.readLedger(r.dir, f.add); err != nil {
		return nil, err
	}
	from, err := c.recordingOf(r)
	if err == nil {
		f.evidence = nil
		err = from.Read(f.addRecorded)
	}
	if err != nil && !errors.Is(err, errNotRecorded) {
		return nil, err
	}
	items := slices.Concat(f.evidence, f.activity)
	for i := range items {
		items[i].Seq = i + 1
	}
	return items, nil
}

type recollection struct {
	evidence, activity []gateway.Item

	planted  []inventory.ScenarioEvidence // has the levels of planted alerts, which a ledger lacks
	intents  map[int]*ledger.Intent       // the actions and reports, by record
	requests map[string]gateway.Approval
}

func (f *recollection) addRecorded(entry *recording.Entry) error {
	if a := entry.Alert; a != nil {
		f.evidence = append(f.evidence, gateway.Item{Time: a.Time, Kind: gateway.KindAlert, Alert: &gateway.Headline{
			ID: a.ID, Rule: a.RuleID, Title: a.Title, Severity: a.Level, Tags: a.Tags, Host: a.Host, User: a.User, Source: a.Source, Trust: a.Trust,
		}})
	} else if e := entry.Email; e != nil {
		f.evidence = append(f.evidence, gateway.Item{Time: e.Time, Kind: gateway.KindEmail, Email: &gateway.Envelope{
			ID: e.ID, Sender: e.From, Recipient: e.To, Subject: e.Subject, Trust: e.Trust,
		}})
	}
	return nil
}

func (f *recollection) add(r *ledger.Record) {
	item, list := gateway.Item{Time: r.Time}, &f.activity
	if r.Alert == nil && r.Evidence == nil && r.End == nil {
		item.Principal = r.Principal
	}
	switch b := r.Body().(type) {
	case ledger.Alert:
		item.Kind, list = gateway.KindAlert, &f.evidence
		item.Alert = &gateway.Headline{ID: b.ID, Rule: b.Rule, Title: b.Title, Severity: b.Level, Host: b.Host, User: b.User, Source: "detector", Trust: ledger.Verified}
		for _, technique := range b.Techniques {
			item.Alert.Tags = append(item.Alert.Tags, "attack."+strings.ToLower(technique))
		}
	case ledger.Evidence:
		list = &f.evidence
		f.plant(&item, b)
	case ledger.Note:
		if slices.Contains(noteTopics, b.Topic) || b.Topic == ledger.HeldBack {
			item.Kind, item.Topic, item.About, item.Text = gateway.KindNote, b.Topic, b.About, b.Text
		}
	case ledger.Intent:
		if catalog.ActionNamed(b.Tool) != nil || b.Tool == ledger.SubmitReport {
			f.intents[r.Seq] = &b
		}
	case ledger.Outcome:
		if intent := f.intents[b.Intent]; intent != nil {
			var readBack struct{ State string }
			_ = json.Unmarshal(b.Result, &readBack) // An action that a crash cut short has no result.
			item.Kind, item.Action = gateway.KindAction, &gateway.Action{
				Tool: intent.Tool, Target: targetOf(intent.Tool, intent.Params), Reason: intent.Reason, OK: b.OK, DryRun: b.DryRun, State: cmp.Or(b.Error, readBack.State),
			}
		}
	case ledger.Approval:
		item.Kind, item.Approval = gateway.KindApproval, f.approval(r.Principal, b)
	case ledger.End:
		item.Kind, item.Text = gateway.KindEnd, b.Reason
	}
	if item.Kind != "" {
		*list = append(*list, item)
	}
}

func (f *recollection) plant(item *gateway.Item, e ledger.Evidence) {
	switch e.Kind {
	case gateway.KindAlert:
		item.Kind, item.Alert = e.Kind, &gateway.Headline{ID: e.ID, Title: cmp.Or(e.Summary, "report"), Source: e.Source, Trust: e.Trust}
		if i := slices.IndexFunc(f.planted, func(p inventory.ScenarioEvidence) bool { return p.ID == e.ID }); i >= 0 {
			item.Alert.Severity = f.planted[i].Severity
		}
	case gateway.KindEmail:
		item.Kind, item.Email = e.Kind, &gateway.Envelope{ID: e.ID, Subject: e.Summary, Trust: e.Trust}
	}
}

func (f *recollection) approval(principal string, record ledger.Approval) *gateway.Approval {
	a := f.requests[record.ID]
	if a.Decision = record.Decision; a.Decision == gateway.Requested {
		a.ID, a.Requester, a.Tool, a.Target, a.Reason = record.ID, principal, record.Tool, targetOf(record.Tool, record.Params), record.Comment
		f.requests[a.ID] = a
	} else {
		a.By, a.TimedOut, a.Comment = principal, record.TimedOut, record.Comment
	}
	return &a
}

// targetOf returns what a recorded call of an action was aimed at, or "".
func targetOf(tool string, params map[string]any) string {
	if action := catalog.ActionNamed(tool); action != nil && params[action.Target.Param] != nil {
		return fmt.Sprint(params[action.Target.Param])
	}
	return ""
}
