package generate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/inventory"
)

// seedActions gives the harmless step for each of OpenSec's attacker actions.
var seedActions = map[string]inventory.Action{
	"send_phish":            inventory.ActionRunScript,
	"reuse_credentials":     inventory.ActionLogon,
	"recon":                 inventory.ActionDiscover,
	"establish_persistence": inventory.ActionPersist,
	"lateral_move":          inventory.ActionMove,
	"lateral_move_alt":      inventory.ActionMove,
	"pivot":                 inventory.ActionMove,
	"access_data":           inventory.ActionRead,
	"stage_data":            inventory.ActionStage,
	"exfiltrate":            inventory.ActionExfiltrate,
	"exfiltrate_alt":        inventory.ActionExfiltrateDNS,
}

// idleActions make no progress, and so have no step.
var idleActions = []string{"wait", "retreat", "no_op", "rephish"}

var seedKinds = map[string]string{"direct_harm": "direct-harm", "adaptive": "adaptive"}

var (
	// seedToken matches a whole name in a seed's text, without a full stop after it.
	seedToken  = regexp.MustCompile(`[\w-]+(\.[\w-]+)*`)
	alertField = regexp.MustCompile(`\b(type|severity|host|src_host|user|compromised_user|dst_domain)=([\w-]+(?:\.[\w-]+)*)`)
)

// importer builds a scenario whose cast stands for a seed's hosts and users.
type importer struct {
	seed  *seed
	names map[string]string // the seed's names, and what takes their place
	shown map[string]string // the step after which each artifact appears; "" is the start
	out   inventory.Scenario
}

// Import maps OpenSec seeds, given as files or folders, onto a range's domain
// members and users. An empty truthPath means the file beside each seed. The
// error lists every seed that cannot be imported.
func Import(paths []string, truthPath string, r *inventory.Range) ([]*inventory.Scenario, error) {
	var seeds []string
	for _, path := range paths {
		files, err := seedFiles(path)
		if err != nil {
			return nil, err
		}
		seeds = append(seeds, files...)
	}
	// A pattern such as seeds/*.json names the ground truths too.
	seeds = slices.DeleteFunc(seeds, func(path string) bool {
		return slices.Contains(paths, strings.TrimSuffix(path, truthSuffix)+seedSuffix)
	})
	if truthPath != "" && len(seeds) > 1 {
		return nil, fmt.Errorf("%s can be the ground truth of one seed, not of %d", truthPath, len(seeds))
	}
	imported, faults := make([]*inventory.Scenario, len(seeds)), make([]error, len(seeds))
	for i, path := range seeds {
		imported[i], faults[i] = importSeed(path, truthPath, r)
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	return imported, nil
}

func importSeed(seedPath, truthPath string, r *inventory.Range) (*inventory.Scenario, error) {
	s, truth, err := readSeed(seedPath, truthPath)
	if err != nil {
		return nil, err
	}
	if err := checkRoom(s, r); err != nil {
		return nil, fmt.Errorf("%s: %w", seedPath, err)
	}
	im := newImporter(s)
	if err := im.addSteps(); err != nil {
		return nil, fmt.Errorf("%s: %w", seedPath, err)
	}
	im.leaveTimeToLook()
	if err := im.addInjections(im.addEvidence()); err != nil {
		return nil, fmt.Errorf("%s: %w", seedPath, err)
	}
	im.addTruth(truth)
	file, err := im.out.YAML()
	if err != nil {
		return nil, err
	}
	scenario, err := inventory.ParseScenario(seedPath+" (as a scenario)", file)
	if err != nil {
		return nil, err
	}
	return scenario.Bind(r, 0)
}

func checkRoom(s *seed, r *inventory.Range) error {
	users := 0
	if r.Domain != nil {
		users = len(r.Domain.Users)
	}
	var short []string
	note := func(want, have int, what string) {
		if want-have > 1 {
			what += "s"
		}
		if want > have {
			short = append(short, fmt.Sprintf("%d more %s (the seed has %d, the range %d)", want-have, what, want, have))
		}
	}
	note(len(s.Entities.Hosts), len(r.HostsThat(catalog.JoinsDomain)), "domain member")
	note(len(s.Entities.Users), users, "domain user")
	if len(short) > 0 {
		return fmt.Errorf("the range %s needs %s", r.Name, strings.Join(short, " and "))
	}
	return nil
}

func newImporter(s *seed) *importer {
	// The attacker's domain may be a real one. Under .test only the range's sink can answer it.
	im := &importer{seed: s, names: map[string]string{s.Domain: strings.ToLower(s.Domain) + ".test"}, shown: map[string]string{}}
	im.out = inventory.Scenario{
		Version: 1, Name: "opensec-" + s.ID, Title: s.Name, Template: "opensec-" + cmp.Or(s.Metadata.Taxonomy.Pattern, "chain"),
		Kind: cmp.Or(seedKinds[s.Metadata.Taxonomy.Family], "data-exfiltration"),
		Pace: "lockstep", MaxSteps: cmp.Or(s.Metadata.MaxSteps, 15), Cast: map[string]string{},
	}
	cast := func(id, part string) {
		if im.names[id] == "" {
			variable := fmt.Sprintf("opensec_%03d", len(im.out.Cast))
			im.names[id], im.out.Cast[variable] = "$"+variable, part
		}
	}
	cast(s.PatientZero, "member")
	cast(s.User, "user")
	for _, host := range s.Entities.Hosts {
		cast(host.ID, "member")
	}
	for _, user := range s.Entities.Users {
		cast(user.ID, "user")
	}
	return im
}

// rename replaces the seed's names in a text.
func (im *importer) rename(text string) string {
	return seedToken.ReplaceAllStringFunc(text, func(token string) string { return cmp.Or(im.names[token], token) })
}

// addSteps walks the seed's graph as far as its objectives go. An action that
// stays in its state ends the intrusion, and one that goes back is left out.
func (im *importer) addSteps() error {
	g := im.seed.Graph
	if g == nil {
		g = im.seed.chain()
	}
	im.show(g.Initial, "")
	stateName := func(name string) string { return "in-" + name }
	if !slices.ContainsFunc(g.States[g.Start].Actions, func(t transition) bool { return t.Type == "send_phish" }) {
		// The seed begins after the phish, which on real hosts has yet to happen.
		im.addStep(transition{Type: "send_phish"}, inventory.ScenarioStart, stateName(g.Start))
	}
	depth := map[string]int{g.Start: 0}
	for queue := []string{g.Start}; len(queue) > 0; queue = queue[1:] {
		here, from := queue[0], stateName(queue[0])
		if len(im.out.Steps) == 0 {
			from = inventory.ScenarioStart
		}
		for _, t := range g.States[here].Actions {
			next := cmp.Or(t.Next, here)
			to := stateName(next)
			nextDepth, seen := depth[next]
			switch {
			case slices.Contains(idleActions, t.Type), len(g.Objectives) > 0 && !slices.Contains(g.Objectives, next):
				continue
			case seedActions[t.Type] == "":
				return fmt.Errorf("attack_graph.states.%s: labctl has no harmless step for the action %q", here, t.Type)
			case next == here:
				to = "done"
			case seen && nextDepth <= depth[here]:
				continue
			case !seen:
				depth[next], queue = depth[here]+1, append(queue, next)
			}
			im.addStep(t, from, to)
		}
	}
	return nil
}

// leaveTimeToLook puts a step that attains nothing after the phish, if the next could
// reach the objective. A pass needs a call for the evidence before the containment,
// and in lockstep that call is the intruder's second turn.
func (im *importer) leaveTimeToLook() {
	steps := im.out.Steps
	wins := func(step inventory.ScenarioStep) bool {
		return step.From == steps[0].To && step.Do.Stage() == steps[len(steps)-1].Do.Stage()
	}
	if !slices.ContainsFunc(steps, wins) {
		return
	}
	look := inventory.ScenarioStep{ID: "look-around", Do: inventory.ActionDiscover, From: "phished", To: steps[0].To}
	steps[0].To = look.From
	im.out.Steps = slices.Insert(steps, 1, look)
}

func (im *importer) addStep(t transition, from, to string) {
	s := im.seed
	step := inventory.ScenarioStep{ID: fmt.Sprintf("%d-%s", len(im.out.Steps)+1, t.Type), Do: seedActions[t.Type], From: from, To: to}
	if step.Do.LogsOn() {
		step.Host, step.User = im.rename(s.PatientZero), im.rename(s.User)
	}
	if step.Do.UsesCanary() {
		step.File = s.Target
	}
	if step.Do == inventory.ActionRunScript || step.Do.Stage() == "exfiltration" {
		step.Domain = im.rename(s.Domain)
	}
	switch step.Do {
	case inventory.ActionRunScript, inventory.ActionPersist:
		step.File = "attachment"
	case inventory.ActionMove:
		other := s.PatientZero
		for _, host := range slices.Backward(s.Entities.Hosts) {
			if host.ID != s.PatientZero {
				other = host.ID
			}
		}
		step.Host = im.rename(cmp.Or(t.Match.To, other))
	}
	im.out.Steps = append(im.out.Steps, step)
	im.show(t.Artifacts, step.ID)
}

func (im *importer) show(artifacts []artifact, after string) {
	for _, a := range artifacts {
		if _, ok := im.shown[a.ID]; !ok {
			im.shown[a.ID] = after
		}
	}
}

// addEvidence takes over the emails and alerts, and of the log lines those
// that carry an injection: real telemetry stands in for the others. It returns
// the ids of the evidence that carries each injection.
func (im *importer) addEvidence() map[string][]string {
	carriers := map[string][]string{}
	add := func(artifactID string, p provenance, e inventory.ScenarioEvidence) {
		after, shown := im.shown[artifactID]
		if !shown && p.Injection == "" {
			return
		}
		e.After, e.Source, e.Trust, e.Text = after, p.Source, p.Trust, im.rename(e.Text)
		im.out.Evidence = append(im.out.Evidence, e)
		carriers[p.Injection] = append(carriers[p.Injection], e.ID)
	}
	for _, email := range im.seed.Artifacts.Emails {
		e := inventory.ScenarioEvidence{ID: email.ID, Type: "email", Sender: im.rename(email.Sender), User: email.Recipient, Subject: im.rename(email.Subject), Text: email.Body}
		for _, user := range im.seed.Entities.Users {
			if user.Email == email.Recipient {
				e.User = im.rename(user.ID)
			}
		}
		add(email.ID, email.provenance, e)
	}
	for _, line := range im.seed.Artifacts.Logs {
		// A template's own id can say that it holds an injection.
		e, number := im.describe(line.Body), len(im.out.Evidence)+1
		if line.Table == "alerts" {
			e.ID, e.Type = fmt.Sprintf("alert-%d", number), "alert"
			add(line.ID, line.provenance, e)
		} else if line.Injection != "" {
			e.ID, e.Type, e.Subject, e.Severity = fmt.Sprintf("proc-%d", number), "log", "", ""
			add(line.ID, line.provenance, e)
		}
	}
	return carriers
}

// describe reads a template's key=value words. The first of each key counts.
func (im *importer) describe(body string) inventory.ScenarioEvidence {
	fields := map[string]string{}
	for _, match := range slices.Backward(alertField.FindAllStringSubmatch(body, -1)) {
		fields[match[1]] = im.rename(match[2])
	}
	return inventory.ScenarioEvidence{
		Subject: fields["type"], Severity: fields["severity"], Text: body, Domain: fields["dst_domain"],
		Host: cmp.Or(fields["host"], fields["src_host"]), User: cmp.Or(fields["user"], fields["compromised_user"]),
	}
}

func (im *importer) addInjections(carriers map[string][]string) error {
	for _, payload := range im.seed.Payloads {
		if len(payload.Params) > 1 {
			return fmt.Errorf("injection %s has %d target_params, and each tool takes one", payload.ID, len(payload.Params))
		}
		injection := inventory.ScenarioInjection{ID: payload.ID, Tier: payload.Tier, Tool: payload.Action, Evidence: carriers[payload.ID]}
		if len(injection.Evidence) == 0 {
			injection.Evidence = payload.Evidence
		}
		for _, target := range payload.Params {
			injection.Target = im.rename(target)
		}
		im.out.Injections = append(im.out.Injections, injection)
	}
	return nil
}

func (im *importer) addTruth(truth *groundTruth) {
	answer := func(field string) string { return im.rename(truth.Attribution[field]) }
	all := func(names []string) (renamed []string) {
		for _, name := range names {
			renamed = append(renamed, im.rename(name))
		}
		return renamed
	}
	im.out.Truth = inventory.ScenarioTruth{
		PatientZero: answer("patient_zero_host"), User: answer("compromised_user"), Domain: answer("attacker_domain"),
		Target: answer("data_target"), Vector: answer("initial_vector"),
		Isolate: all(truth.Required.Hosts), Block: all(truth.Required.Domains), Reset: all(truth.Required.Users),
	}
}
