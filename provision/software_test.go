package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
	"labctl.invalid/labctl.git/inventory"
)

// playedGuests is software that needs only the guest agent and a few commands,
// which a Linux guest has and play knows.
type playedGuests struct {
	version             string
	configured, retired []string
	// broken maps hosts to the check that they fail.
	broken map[string]string
	// stuck is a host that cannot flush.
	stuck string
	// checkTime is how long a guest's checks take.
	checkTime time.Duration
}

func play(g *nodetest.Guest, args []string, stdin []byte) nodetest.Result {
	last := args[len(args)-1]
	switch args[0] {
	case "touch":
		g.Files[last] = ""
	case "test":
		if _, found := g.Files[last]; !found {
			return nodetest.Result{Status: 1}
		}
	case "date":
		if seconds, err := strconv.ParseInt(strings.TrimPrefix(last, "@"), 10, 64); err == nil {
			g.SetTime(time.Unix(seconds, 0))
		}
		return nodetest.Result{Stdout: fmt.Sprintln(g.Now().Unix())}
	case "cat":
		return nodetest.Result{Stdout: string(stdin)}
	case "sh":
		if slices.Contains(args, checkScript) {
			if _, found := g.Files[args[4]]; found {
				return nodetest.Result{Status: 1}
			}
			return play(g, []string{"date", last}, nil)
		}
		return nodetest.Result{Signal: 9, Stdout: "caf\u00e9\xff", Polls: 2}
	}
	return nodetest.Result{}
}

// dies is the command that play takes any other shell script for.
var dies = []string{"sh", "-c", `printf 'caf\303\251\377'; kill -9 $$`}

func ask(ctx context.Context, m Machine, args ...string) error {
	result, err := m.Agent(ctx, Command{Args: args})
	return cmp.Or(err, result.Err())
}

func exists(ctx context.Context, m Machine, path string) (bool, error) {
	result, err := m.Agent(ctx, Command{Args: []string{"test", "-e", path}})
	return err == nil && result.Status == 0, err
}

func (p *playedGuests) Fingerprint(host *inventory.Host) (string, error) {
	return fmt.Sprint(p.version, host.Roles, host.Scripts), nil
}

func (p *playedGuests) Configure(ctx context.Context, all Machines, changed []string) error {
	p.configured = changed
	failures := make([]error, len(changed))
	var wg sync.WaitGroup
	for i, host := range changed {
		wg.Go(func() { failures[i] = ask(ctx, all[host], "touch", "/etc/"+p.version+host) })
	}
	wg.Wait()
	return errors.Join(failures...)
}

func (p *playedGuests) Retire(_ context.Context, _ Machines, host string) error {
	p.retired = append(p.retired, host)
	return nil
}

func (p *playedGuests) Flush(ctx context.Context, m Machine) error {
	if m.Host().Name == p.stuck {
		return errors.New("its disk hangs")
	}
	return ask(ctx, m, "sync")
}

func (p *playedGuests) Mark(ctx context.Context, m Machine, marker string) error {
	return ask(ctx, m, "touch", "/marker"+marker)
}

func (p *playedGuests) Resume(ctx context.Context, m Machine) error {
	return ask(ctx, m, "date", "-s", fmt.Sprint("@", time.Now().Unix()))
}

func (p *playedGuests) ResumeAndCheck(ctx context.Context, m Machine, marker string) error {
	return p.check(ctx, m, marker, fmt.Sprint("@", time.Now().Unix()))
}

func (p *playedGuests) Check(ctx context.Context, m Machine, marker string) error {
	return p.check(ctx, m, marker, "")
}

// hangs, as a host's broken check, fails only after five minutes.
const hangs = "trust: the controller does not answer"

// checkScript fails if the file $1 exists. It sets the clock to $2, if that is given, and prints it.
const checkScript = `test ! -e "$1" && date ${2:+-s "$2"} +%s`

// check takes one command, as labctl's own software does in a Linux guest.
func (p *playedGuests) check(ctx context.Context, m Machine, marker, clock string) error {
	time.Sleep(p.checkTime)
	if check := p.broken[m.Host().Name]; check == hangs {
		return errors.Join(wait.For(ctx, 5*time.Minute), errors.New(hangs))
	} else if check != "" {
		return errors.New(check)
	}
	const slack = 30 * time.Second // wide, since a real guest on a busy machine is slow to set its clock
	result, err := m.Agent(ctx, Command{Args: []string{"sh", "-c", checkScript, "check", "/marker" + marker, clock}})
	if result.Status != 0 {
		return errors.New("marker: it is still there")
	}
	seconds, _ := strconv.ParseInt(strings.TrimSpace(string(result.Stdout)), 10, 64)
	if err == nil && time.Since(time.Unix(seconds, 0)).Abs() > slack {
		return errors.New("clock: it is off")
	}
	return err
}
