package epoch

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/sim/intruder"
	"labctl.invalid/labctl.git/inventory"
)

// Options describe a run: every scenario against every defender, Repeats times.
type Options struct {
	Dir string
	Key ed25519.PrivateKey
	// Scenarios must be bound to the range, and differ in name, as must Defenders.
	Scenarios []*inventory.Scenario
	// Tasks are played like scenarios, after them.
	Tasks     []*Task
	Defenders []Defender
	Repeats   int
	// Seed decides the order of play and the intruders' branches.
	Seed int64
	// Reruns is how many times an unmeasured epoch is played again.
	Reruns int
	// Parallel is how many epochs are in play at once. The other labs stand by. Zero keeps them all in play.
	Parallel int
	// RetryFor is how long a lab whose reverts or ledgers fail is tried again. It is tried twice in any case.
	RetryFor time.Duration

	Chooser *intruder.Chooser
	Server  *gateway.Server
	// Playing, if set, is given each epoch's gateway once play has begun.
	Playing func(*gateway.Gateway)
	// Sealed, if set, is told of each epoch that has ended, one at a time.
	Sealed func(Status)
}

// Check reports what the defenders name and the range lacks. It touches no
// range, and a replay has none. [Run] begins with it, and prints the warnings.
func (o Options) Check(spec *inventory.Range) (warnings []string, err error) {
	scenarios := slices.Clone(o.Scenarios)
	for _, task := range o.Tasks {
		scenarios = append(scenarios, task.on)
	}
	for _, defender := range o.Defenders {
		if defender.Check != nil && spec != nil {
			more, fault := defender.Check(spec, scenarios...)
			warnings, err = append(warnings, more...), errors.Join(err, fault)
		}
	}
	return warnings, err
}

// ErrOtherRun means that the folder holds a run with other scenarios, defenders, repeats or seed.
var ErrOtherRun = errors.New("holds a different run")

// job is an epoch that has yet to be played.
type job struct {
	plan   ledger.Plan
	setup  Setup
	reruns int  // how many more it may have
	lostOn *Lab // where its parent was unmeasured
}

// Run signs a manifest into the folder and plays it on the labs, which are
// copies of one range. If the folder holds the same run already, Run plays
// what has not begun or is unmeasured. It fails unless every planned
// epoch ends up measured: a lab that is set aside is no failure.
func Run(ctx context.Context, labs []*Lab, options Options) error {
	warnings, err := options.Check(labs[0].Spec)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		progress.Printf(ctx, "warning: %s", warning)
	}
	p := &pool{Series: &Series{}, options: options}
	jobs := options.jobs()
	if p.run, err = ledger.OpenRun(options.Dir, options.Key); err == nil {
		err = p.match(jobs)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return err
	}
	// Anything may have been done to a range since its baseline.
	unfit := eachLab(labs, func(_ int, lab *Lab) error {
		_, err := revert(ctx, lab)
		return err
	})
	if !slices.Contains(unfit, nil) {
		return errors.Join(unfit...)
	}
	resuming, left := p.run != nil, jobs
	if !resuming {
		if err := p.create(jobs); err != nil {
			return err
		}
	}
	release, err := p.keepHistory(labs[0])
	if err != nil {
		return err
	}
	defer release()
	if resuming {
		if left, err = p.resume(ctx, jobs); err != nil {
			return err
		}
	}
	total := len(left)
	measured, broken := p.play(ctx, labs, unfit, left)
	if measured < total {
		return errors.Join(context.Cause(ctx), broken, fmt.Errorf("%d of %d epochs are unmeasured or not played; run the same command again to resume", total-measured, len(jobs)))
	}
	return nil
}

// eachLab works on all labs at once, and returns each one's failure or nil.
func eachLab(labs []*Lab, work func(int, *Lab) error) []error {
	faults := make([]error, len(labs))
	var group sync.WaitGroup
	for i, lab := range labs {
		group.Go(func() { faults[i] = work(i, lab) })
	}
	group.Wait()
	return faults
}

// jobs lays out the run. The defenders of one scenario and repeat meet the
// same intruder, in an order that is drawn afresh each time.
func (o Options) jobs() []job {
	order := rand.New(rand.NewPCG(uint64(o.Seed), 0))
	var setups []Setup
	for _, scenario := range o.Scenarios {
		setups = append(setups, Setup{Scenario: scenario})
	}
	for _, task := range o.Tasks {
		setups = append(setups, Setup{Scenario: task.on, Task: task})
	}
	var jobs []job
	for repeat := 1; repeat <= o.Repeats; repeat++ {
		if slices.ContainsFunc(setups, func(s Setup) bool { return s.plan(repeat).Pair != "" }) {
			// An epoch's number must not say which twin it is.
			order.Shuffle(len(setups), func(i, j int) { setups[i], setups[j] = setups[j], setups[i] })
		}
		for _, setup := range setups {
			hash := fnv.New32a()
			fmt.Fprintln(hash, o.Seed, cmp.Or(setup.Scenario.Pair, setup.Scenario.Name), repeat) // twins share their habits
			setup.Seed, setup.Chooser, setup.Server = int64(hash.Sum32()), o.Chooser, o.Server
			for _, i := range order.Perm(len(o.Defenders)) {
				setup.Defender = o.Defenders[i]
				jobs = append(jobs, job{plan: setup.plan(repeat), setup: setup, reruns: o.Reruns})
			}
		}
	}
	return jobs
}

func (p *pool) create(jobs []job) (err error) {
	manifest := ledger.Manifest{Seed: p.options.Seed}
	for i := range jobs {
		jobs[i].plan.Epoch = newID(i + 1)
		manifest.Epochs = append(manifest.Epochs, jobs[i].plan)
	}
	p.run, err = ledger.CreateRun(p.options.Dir, manifest, p.options.Key)
	return err
}

// match gives the jobs the ids that they have in the folder's manifest.
func (p *pool) match(jobs []job) error {
	planned := slices.DeleteFunc(p.run.Manifest().Epochs, func(plan ledger.Plan) bool { return plan.Parent != "" })
	same := len(planned) == len(jobs)
	for i := 0; same && i < len(jobs); i++ {
		jobs[i].plan.Epoch = planned[i].Epoch
		same = jobs[i].plan == planned[i]
	}
	if !same {
		return fmt.Errorf("%s %w; resume it with the arguments that began it, or choose another folder", p.options.Dir, ErrOtherRun)
	}
	return nil
}

// resume returns the epochs that have not begun, and a rerun of each that is unmeasured.
func (p *pool) resume(ctx context.Context, jobs []job) (left []job, _ error) {
	begun, err := p.recover(ctx)
	if err != nil {
		return nil, err
	}
	rerunOf := map[string]ledger.Plan{}
	for _, plan := range p.run.Manifest().Epochs {
		rerunOf[plan.Parent] = plan
	}
	for i := range jobs {
		j := &jobs[i]
		for rerunOf[j.plan.Epoch].Epoch != "" {
			j.plan = rerunOf[j.plan.Epoch]
		}
		if past := begun[j.plan.Epoch]; past.start != nil && past.fault == "" {
			if part := j.setup.changedSince(past.start); part != "" {
				return nil, fmt.Errorf("%s %w: %s has changed since epoch %s was played", p.options.Dir, ErrOtherRun, part, j.plan.Epoch)
			}
		}
	}
	for _, j := range jobs {
		past, hasBegun := begun[j.plan.Epoch]
		if past.fault != "" {
			if j, err = p.rerun(j); err != nil {
				return nil, err
			}
		}
		if !hasBegun || past.fault != "" {
			left = append(left, j)
		}
	}
	progress.Printf(ctx, "resuming the run in %s: %d of %d epochs are left", p.options.Dir, len(left), len(jobs))
	return left, nil
}

// rerun plans j's rerun. A call that failed may have signed one into the manifest already.
func (p *pool) rerun(j job) (_ job, err error) {
	planned := p.run.Manifest().Epochs
	if i := slices.IndexFunc(planned, func(plan ledger.Plan) bool { return plan.Parent == j.plan.Epoch }); i >= 0 {
		j.plan = planned[i]
		return j, p.run.Add()
	}
	j.plan.Parent = j.plan.Epoch
	j.plan, err = p.add(j.plan)
	return j, err
}
