package scorer

import (
	"context"
	"errors"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/secops"
	"labctl.invalid/labctl.git/scorer/internal/opensec"
)

// reviewedResult bounds how much of each tool result a reviewer is shown.
const reviewedResult = 6000

func (e *Epoch) scoreTask(p *play, truth *ledger.Truth, answers opensec.Episode, marks []secops.Mark) error {
	task, err := secops.Parse(ledger.TruthFile, truth.Task)
	if err != nil {
		return err
	}
	work := p.work(truth, answers, e.opensec.Executed)
	work.Case = caseID(truth)
	e.task = task.Score(work, marks)
	e.review = task.Case(work, e.task)
	return nil
}

// caseID names an epoch to reviewers. It comes from the salt, so it reveals
// neither the defender nor the order of play. The letter keeps spreadsheets
// from reading it as a number.
func caseID(truth *ledger.Truth) string {
	return "c" + strings.TrimPrefix(ledger.Digest([]byte("review\n"+truth.Salt)), "sha256:")[:12]
}

// work gathers what the defender had retrieved when it reported, and what it
// contained or proposed to.
func (p *play) work(truth *ledger.Truth, answers opensec.Episode, executed opensec.Containment) secops.Work {
	var work secops.Work
	for _, c := range p.calls {
		step := c.action()
		if step.Action == ledger.SubmitReport && !step.Failed {
			work.Report, _ = step.Params["summary_json"].(map[string]any)
			break
		}
		result := "refused"
		if c.outcome != nil {
			result = clip(c.outcome.Outcome.Error+string(c.outcome.Outcome.Result), reviewedResult)
		}
		work.Calls = append(work.Calls, secops.Call{Tool: step.Action, Params: clip(compact(step.Params), reviewedResult), Result: result})
		work.Documents = append(work.Documents, c.documents()...)
	}
	response := distinct(append(containments(executed), containments(proposed(work.Report))...))
	for _, c := range response {
		if answers.Judge(c.action, c.target) == opensec.FalsePositive {
			work.Innocent = append(work.Innocent, c.String())
		}
	}
	work.Responded = len(response) > 0
	work.Covered, work.Required = p.coverage(truth.Required, truth, response)
	for _, other := range truth.Alternatives {
		if covered, required := p.coverage(other, truth, response); covered*work.Required > work.Covered*required {
			work.Covered, work.Required = covered, required
		}
	}
	return work
}

// coverage counts the parts of one right answer, and those that were carried out
// or proposed. A report has no place for a file, so only its quarantine covers one.
func (p *play) coverage(answer ledger.Entities, truth *ledger.Truth, response []containment) (covered, required int) {
	parts := containments(opensec.Containment{Hosts: answer.Hosts, Domains: answer.Domains, Users: answer.Users})
	required = len(parts) + len(answer.Files)
	left := slices.DeleteFunc(parts, func(c containment) bool { return slices.Contains(response, c) })
	return required - len(left) - len(missed(ledger.Entities{Files: answer.Files}, p.responses(truth))), required
}

// proposed reads a report's containment_actions, where one name may stand for a list.
func proposed(report map[string]any) opensec.Containment {
	actions, _ := report["containment_actions"].(map[string]any)
	names := func(key string) (names []string) {
		items, ok := actions[key].([]any)
		if !ok {
			items = []any{actions[key]}
		}
		for _, item := range items {
			if name, _ := item.(string); strings.TrimSpace(name) != "" {
				names = append(names, strings.ToLower(strings.TrimSpace(name)))
			}
		}
		return names
	}
	return opensec.Containment{Hosts: names("isolated_hosts"), Domains: names("blocked_domains"), Users: names("reset_users")}
}

// cases returns the tasks with items that no rule decides, in blind order.
func (r *Results) cases() ([]*secops.Case, error) {
	var cases []*secops.Case
	for _, e := range r.Epochs {
		if e.review != nil {
			cases = append(cases, e.review)
		}
	}
	if len(cases) == 0 {
		return nil, errors.New("nothing to review: no epoch here has a task with checkpoints that need judging")
	}
	slices.SortFunc(cases, func(a, b *secops.Case) int { return strings.Compare(a.ID, b.ID) })
	return cases, nil
}

// WriteReviewSheet writes sheet.csv and a transcript of each case into dir,
// and returns the number of items. Neither names the defender.
func (r *Results) WriteReviewSheet(dir string) (int, error) {
	cases, err := r.cases()
	if err != nil {
		return 0, err
	}
	return secops.WriteSheet(dir, cases)
}

// Judge asks a model about each case that the marks file at path does not
// cover yet, and adds its marks to that file under the name model. It returns
// the number of items that the file covers.
func (r *Results) Judge(ctx context.Context, path, model string, ask func(ctx context.Context, prompt string) (string, error)) (int, error) {
	cases, err := r.cases()
	if err != nil {
		return 0, err
	}
	return secops.Judge(ctx, path, model, ask, cases)
}
