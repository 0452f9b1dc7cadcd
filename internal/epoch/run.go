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
	reruns int // how many more it may have
}

// Run signs a manifest into the folder and plays it on the labs, which are
// copies of one range. If the folder holds the same run already, Run plays
// what has not begun or is unmeasured. It fails unless every planned epoch ends up measured.
func Run(ctx context.Context, labs []*Lab, options Options) error {
	warnings, err := options.Check(labs[0].Spec)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		progress.Printf(ctx, "warning: %s", warning)
	}
	r := &runner{Series: &Series{}, options: options}
	jobs := options.jobs()
	if r.run, err = ledger.OpenRun(options.Dir, options.Key); err == nil {
		err = r.match(jobs)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return err
	}
	// Anything may have been done to a range since its baseline.
	err = eachLab(labs, func(lab *Lab) error {
		_, err := revert(ctx, lab)
		return err
	})
	if err != nil {
		return err
	}
	resuming := r.run != nil
	if !resuming {
		if err := r.create(jobs); err != nil {
			return err
		}
	}
	release, err := r.keepHistory(labs[0])
	if err != nil {
		return err
	}
	defer release()
	if resuming {
		if err := r.resume(ctx, jobs); err != nil {
			return err
		}
	}
	r.total = len(r.queue)
	broken := eachLab(labs, func(lab *Lab) error { return r.work(ctx, lab) })
	if missing := r.total - r.measured; missing > 0 {
		return errors.Join(context.Cause(ctx), broken, fmt.Errorf("%d of %d epochs are unmeasured or not played; run the same command again to resume", missing, len(jobs)))
	}
	return broken
}

func eachLab(labs []*Lab, work func(*Lab) error) error {
	faults := make([]error, len(labs))
	var group sync.WaitGroup
	for i, lab := range labs {
		group.Go(func() { faults[i] = work(lab) })
	}
	group.Wait()
	return errors.Join(faults...)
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
				jobs = append(jobs, job{setup.plan(repeat), setup, o.Reruns})
			}
		}
	}
	return jobs
}

type runner struct {
	*Series
	options Options

	queueMu                sync.Mutex
	queue                  []job
	total, begun, measured int
}

func (r *runner) create(jobs []job) (err error) {
	manifest := ledger.Manifest{Seed: r.options.Seed}
	for i := range jobs {
		jobs[i].plan.Epoch = newID(i + 1)
		manifest.Epochs = append(manifest.Epochs, jobs[i].plan)
	}
	r.queue = jobs
	r.run, err = ledger.CreateRun(r.options.Dir, manifest, r.options.Key)
	return err
}

// match gives the jobs the ids that they have in the folder's manifest.
func (r *runner) match(jobs []job) error {
	planned := slices.DeleteFunc(r.run.Manifest().Epochs, func(plan ledger.Plan) bool { return plan.Parent != "" })
	same := len(planned) == len(jobs)
	for i := 0; same && i < len(jobs); i++ {
		jobs[i].plan.Epoch = planned[i].Epoch
		same = jobs[i].plan == planned[i]
	}
	if !same {
		return fmt.Errorf("%s %w; resume it with the arguments that began it, or choose another folder", r.options.Dir, ErrOtherRun)
	}
	return nil
}

// resume queues the epochs that have not begun, and a rerun of each that is unmeasured.
func (r *runner) resume(ctx context.Context, jobs []job) error {
	begun, err := r.recover(ctx)
	if err != nil {
		return err
	}
	rerunOf := map[string]ledger.Plan{}
	for _, plan := range r.run.Manifest().Epochs {
		rerunOf[plan.Parent] = plan
	}
	for i := range jobs {
		j := &jobs[i]
		for rerunOf[j.plan.Epoch].Epoch != "" {
			j.plan = rerunOf[j.plan.Epoch]
		}
		if past := begun[j.plan.Epoch]; past.start != nil && past.fault == "" {
			if part := j.setup.changedSince(past.start); part != "" {
				return fmt.Errorf("%s %w: %s has changed since epoch %s was played", r.options.Dir, ErrOtherRun, part, j.plan.Epoch)
			}
		}
	}
	for _, j := range jobs {
		past, hasBegun := begun[j.plan.Epoch]
		if past.fault != "" {
			if j, err = r.rerun(j); err != nil {
				return err
			}
		}
		if !hasBegun || past.fault != "" {
			r.queue = append(r.queue, j)
		}
	}
	progress.Printf(ctx, "resuming the run in %s: %d of %d epochs are left", r.options.Dir, len(r.queue), len(jobs))
	return nil
}

func (r *runner) rerun(j job) (_ job, err error) {
	j.plan.Parent = j.plan.Epoch
	j.plan, err = r.add(j.plan)
	return j, err
}

// work plays queued epochs on one lab. It gives up on a range that twice in a row cannot be reverted.
func (r *runner) work(ctx context.Context, lab *Lab) error {
	var broken error
	for ctx.Err() == nil {
		j, ok := r.take(ctx, lab)
		if !ok {
			break
		}
		e := r.start(ctx, lab, j.plan, j.setup, broken == nil)
		if gate := e.Gateway(); gate != nil && r.options.Playing != nil {
			r.options.Playing(gate)
		}
		status, err := e.Wait()
		if fault := r.countOrRerun(ctx, j, status); fault != nil || err != nil && broken != nil {
			return errors.Join(err, fault)
		}
		broken = err
	}
	return broken
}

func (r *runner) take(ctx context.Context, lab *Lab) (job, bool) {
	r.queueMu.Lock()
	defer r.queueMu.Unlock()
	if len(r.queue) == 0 {
		return job{}, false
	}
	j := r.queue[0]
	r.queue = r.queue[1:]
	r.begun++
	var place string
	if from := j.setup.replayedOn(); from != nil {
		place = "the recording of " + from.Epoch
	} else {
		place = lab.Spec.Name
	}
	progress.Printf(ctx, "epoch %d of %d (%s) on %s: %s against %s", r.begun, r.begun+len(r.queue), j.plan.Epoch, place, j.plan.Lane, j.plan.Scenario)
	return j, true
}

// countOrRerun counts an epoch that has ended, or puts its rerun at the head of the queue.
func (r *runner) countOrRerun(ctx context.Context, j job, status Status) error {
	r.queueMu.Lock()
	defer r.queueMu.Unlock()
	if r.options.Sealed != nil {
		r.options.Sealed(status)
	}
	if status.Fault == "" {
		r.measured++
	}
	if status.Fault == "" || j.reruns == 0 || ctx.Err() != nil {
		return nil
	}
	j.reruns--
	j, err := r.rerun(j)
	if err == nil {
		r.queue = slices.Insert(r.queue, 0, j)
	}
	return err
}
