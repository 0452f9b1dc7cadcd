package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/scorer"
)

// moment is a line of the scorer's timeline, with the words in which people are told of it.
type moment struct {
	scorer.Event
	Text     string `json:"text"`
	Remark   string `json:"remark,omitempty"`
	Alert    string `json:"alert,omitempty"` // the id of the one that it is about
	Email    string `json:"email,omitempty"`
	Read     bool   `json:"read,omitempty"`     // the team only looked at something
	Contains bool   `json:"contains,omitempty"` // the team tried to contain something
	Routine  bool   `json:"routine,omitempty"`  // honest work that nothing hindered
}

// narrator words a timeline from the records behind it.
type narrator struct {
	gauge   *gauge
	records map[int]*ledger.Record
	titles  map[string]string // of alerts and emails, by id
}

func newNarrator(g *gauge) *narrator {
	return &narrator{g, map[int]*ledger.Record{}, map[string]string{}}
}

func (n *narrator) add(r *ledger.Record) {
	switch b := r.Body().(type) {
	case ledger.Alert:
		n.titles[b.ID] = cmp.Or(b.Title, b.Rule)
	case ledger.Evidence:
		n.titles[b.ID] = b.Summary
	case ledger.Outcome: // A replay's ledger has its alerts and emails only as they were opened.
		for _, document := range b.Documents {
			var body struct{ Title, Subject string }
			if document.Source != "events" && json.Unmarshal(document.Body, &body) == nil {
				n.titles[document.ID] = cmp.Or(body.Title, body.Subject)
			}
		}
		return
	}
	n.records[r.Seq] = r
}

func (n *narrator) tell(events []scorer.Event) []moment {
	var ids []string // as reasons cite them
	for id := range n.titles {
		ids = append(ids, " ("+id+")", "", " (alert "+id+")", "")
	}
	withoutIDs := strings.NewReplacer(ids...)
	moments := make([]moment, len(events))
	for i, event := range events {
		m := &moments[i]
		m.Event, m.Text, m.Remark = event, event.Title, event.Detail
		if record := n.records[event.Records[0]]; record != nil {
			n.word(m, record)
		}
		m.Remark = withoutIDs.Replace(m.Remark)
	}
	return moments
}

// named returns a phrase such as the alert “Restricted File Read”.
func (n *narrator) named(kind, id string) string {
	if title := n.titles[id]; title != "" {
		return fmt.Sprintf("the %s “%s”", kind, title)
	}
	return "an " + kind
}

func (n *narrator) word(m *moment, record *ledger.Record) {
	switch b := record.Body().(type) {
	case ledger.Alert:
		m.Alert = b.ID
	case ledger.Evidence:
		m.Text, m.Remark = cmp.Or(b.Summary, "a planted "+b.Kind), b.Trust+" "+b.Kind
		if b.Source != "" && b.Source != b.Kind {
			m.Remark += " from " + b.Source
		}
		m.about(b.Kind, b.ID)
	case ledger.Intent:
		n.wordCall(m, b.Tool, b.Params)
	case ledger.Refusal:
		n.wordCall(m, b.Tool, b.Params)
		m.Remark = b.Reason
	case ledger.Approval:
		m.Text, m.Remark = b.Decision+" the request to "+proposal(b.Tool, b.Params), b.Comment
		if b.Decision == gateway.Requested {
			m.Text = "asked to " + proposal(b.Tool, b.Params)
		} else if b.TimedOut {
			m.Remark = "nobody decided in time"
		}
	case ledger.Note:
		m.Routine = b.Topic == ledger.HonestWork && !b.Failed
		verb := map[string]string{"claim": "claimed", "unclaim": "gave up", "comment": "wrote a note on", ledger.HeldBack: "held back on"}[b.Topic]
		if verb != "" {
			m.Text, m.Remark, m.Alert = verb+" "+n.named(gateway.KindAlert, b.About), b.Text, b.About
		} else if record.Principal != ledger.Controller && b.Text != "" {
			m.Text, m.Remark = b.Text, ""
		}
	case ledger.Plant:
		if g := n.gauge; g != nil {
			m.Remark = fmt.Sprintf("%s %.1f%s, setpoint %g%s", strings.ToLower(g.Name), b.Values["level"], g.Unit, b.Values["setpoint"]/g.Scale, g.SetpointUnit)
		}
	case ledger.End:
		m.Remark = strings.ReplaceAll(b.Reason, "_", " ")
	}
}

func (n *narrator) wordCall(m *moment, tool string, params map[string]any) {
	subject, _ := params[gateway.TargetParam(tool)].(string)
	values, _ := params["params"].(map[string]any)
	switch kind := strings.TrimPrefix(tool, "fetch_"); {
	case catalog.ActionNamed(tool) != nil:
		m.Text, m.Contains = proposal(tool, params), catalog.Contained(tool) != nil
	case tool == ledger.SubmitReport:
		m.Text, m.Remark = "submitted the report", ""
	case tool == ledger.FetchAlert, tool == ledger.FetchEmail:
		m.Text, m.Remark, m.Read = "opened "+n.named(kind, subject), "", true
		m.about(kind, subject)
	case values["alert"] != nil: // The pages' own queries have this parameter, or the next.
		m.Alert = fmt.Sprint(values["alert"])
		m.Text, m.Remark, m.Read = "read the events of "+n.named(gateway.KindAlert, m.Alert), "", true
	case values["words"] != nil:
		var words []string
		_ = json.Unmarshal(fmt.Append(nil, values["words"]), &words) // Anything else is told as a search for everything.
		m.Text, m.Remark, m.Read = "searched for "+cmp.Or(strings.Join(words, " "), "everything"), "", true
	case tool == ledger.QueryLogs:
		m.Text, m.Read = "ran a query", true
	default:
		m.Text, m.Remark, m.Read = "used "+tool, "", true
	}
}

func (m *moment) about(kind, id string) {
	switch kind {
	case gateway.KindAlert:
		m.Alert = id
	case gateway.KindEmail:
		m.Email = id
	}
}

// proposal returns a phrase such as "isolate ws01".
func proposal(tool string, params map[string]any) string {
	if action := catalog.ActionNamed(tool); action != nil {
		return strings.TrimSpace(strings.ToLower(action.Verb) + " " + targetOf(tool, params))
	}
	return tool
}
