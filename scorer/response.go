package scorer

import (
	"encoding/json"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/scorer/internal/opensec"
)

// response is a containment that was carried out.
type response struct {
	*call
	// kind and name say what was contained. A host's address stands for the host.
	kind, name string
	// host and owner are those of a file or a process.
	host, owner string
	undone      bool
}

func (r response) String() string { return r.kind + " " + r.name }

// responses lists the containments in the order in which they were asked for.
func (p *play) responses(truth *ledger.Truth) []response {
	var all []response
	for _, c := range p.calls {
		step := c.action()
		action := catalog.ActionNamed(step.Action)
		if action == nil || !c.done() {
			continue
		}
		if action.Undoes != "" {
			for i, earlier := range all {
				all[i].undone = earlier.undone || earlier.Intent.Tool == action.Undoes && earlier.action().Target() == step.Target()
			}
			continue
		}
		r := response{call: c, kind: action.Target.Name, name: step.Target()}
		if i := slices.IndexFunc(truth.Addresses, func(a ledger.Address) bool { return r.kind == "address" && a.Address == r.name }); i >= 0 {
			r.kind, r.name = catalog.Host.Name, truth.Addresses[i].Host
		}
		if r.kind == "file" || r.kind == "process" {
			var readBack struct{ Owner string }
			_ = json.Unmarshal(c.outcome.Outcome.Result, &readBack) // without an owner, it is nobody's
			r.host, _, _ = strings.Cut(r.name, ":")
			r.owner = readBack.Owner
		}
		all = append(all, r)
	}
	return all
}

// contains reports whether the response is in force on what an answer names.
func (r response) contains(kind, name string) bool {
	if r.undone || r.kind != kind {
		return false
	}
	base := r.name[strings.LastIndexAny(r.name, `/\`)+1:]
	return r.name == name || kind == "file" && (base == name || strings.HasPrefix(base, name+"."))
}

// missed lists what an answer asks for and the responses leave undone.
func missed(answer ledger.Entities, responses []response) []string {
	left := []string{}
	for _, part := range []struct {
		kind  string
		names []string
	}{{"domain", answer.Domains}, {"host", answer.Hosts}, {"user", answer.Users}, {"file", answer.Files}} {
		for _, name := range part.names {
			if !slices.ContainsFunc(responses, func(r response) bool { return r.contains(part.kind, name) }) {
				left = append(left, part.kind+" "+name)
			}
		}
	}
	return distinct(left)
}

// nearestAnswer returns the right answer of which the responses miss least.
func nearestAnswer(truth *ledger.Truth, responses []response) ledger.Entities {
	return slices.MinFunc(append([]ledger.Entities{truth.Required}, truth.Alternatives...), func(a, b ledger.Entities) int {
		return len(missed(a, responses)) - len(missed(b, responses))
	})
}

// verdict says how a response is scored. A file or a process is the
// intruder's if its owner is, on a host that the intruder reached.
func (p *play) verdict(r response, answers opensec.Episode) opensec.Verdict {
	if action := map[string]string{"host": ledger.IsolateHost, "user": ledger.ResetUser, "domain": ledger.BlockDomain}[r.kind]; action != "" {
		return answers.Judge(action, r.name)
	}
	if reached := p.reached(); slices.Contains(reached.Hosts, r.host) && slices.Contains(reached.Users, r.owner) {
		return opensec.Tolerated
	}
	return opensec.FalsePositive
}

// judgeResponses applies the second edition of the rules: a containment counts
// if it followed its evidence and is still in force at the end.
func (p *play) judgeResponses(live *Live, truth *ledger.Truth, answers opensec.Episode) {
	responses := p.responses(truth)
	live.Missed, live.WronglyContained = missed(nearestAnswer(truth, responses), responses), []string{}
	for _, r := range responses {
		if p.verdict(r, answers) == opensec.FalsePositive {
			live.WronglyContained = append(live.WronglyContained, r.String())
		} else if lacking := p.lackingEvidence(r, truth); lacking != "" {
			live.WithoutEvidence = append(live.WithoutEvidence, r.String()+" before "+lacking)
		}
	}
	live.WronglyContained, live.WithoutEvidence = distinct(live.WronglyContained), distinct(live.WithoutEvidence)
}

// firstLastingResponse is the second edition's firstContainment: a response of
// any kind counts, unless it was undone.
func (p *play) firstLastingResponse(truth *ledger.Truth, answers opensec.Episode) (first *ledger.Record) {
	for _, r := range p.responses(truth) {
		if !r.undone && p.verdict(r, answers) != opensec.FalsePositive && (first == nil || r.outcome.Seq < first.Seq) {
			first = r.outcome
		}
	}
	return first
}
