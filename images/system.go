package images

import (
	"context"
	"io/fs"
	"os"
	"time"

	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

// stepTimeout bounds one step, such as a user's script or a forest's creation.
const stepTimeout = 45 * time.Minute

// system is what differs between operating systems. Errors leave out the host's name.
type system interface {
	// steps set a host up for its roles.
	steps(host *inventory.Host) ([]step, error)
	// runScript runs a script of the user's as the administrator.
	runScript(ctx context.Context, m remote.Machine, name string, script []byte) error

	flush(ctx context.Context, m remote.Machine) error
	mark(ctx context.Context, m remote.Machine, marker string) error
	setClock(ctx context.Context, m remote.Machine, now time.Time) error
	// check starts a process with probe among its arguments and returns the
	// guest's time. It fails unless the roles' services run, domain trust works
	// and the marker, if there is one, is gone.
	check(ctx context.Context, m remote.Machine, marker, probe string) (time.Time, error)

	// forget removes a computer from the domain of the controller m, if it has
	// a domain and the computer is in it.
	forget(ctx context.Context, m remote.Machine, host string) error
	// setPassword changes a user's password on the controller m, lets the account expire, and reads that back.
	setPassword(ctx context.Context, m remote.Machine, user, password string) error
	// disableUser disables an account on the controller m, and reads that back.
	disableUser(ctx context.Context, m remote.Machine, user string) error
	// endLogons ends a domain user's processes and sessions, and reads that back.
	endLogons(ctx context.Context, m remote.Machine, user string) error

	// These return the scripts that [Guests.seize] runs.
	endProcess(pid string) remote.Command
	quarantineFile(path string) remote.Command
}

func (g *Guests) systemOf(host *inventory.Host) system {
	if host.OS.Windows() {
		return windows{g}
	}
	return linux{g}
}

// output runs a command over SSH. A status other than 0 is an error.
func output(ctx context.Context, m remote.Machine, cmd remote.Command) ([]byte, error) {
	result, err := m.Run(ctx, cmd)
	if err != nil {
		return nil, err
	}
	return result.Stdout, result.Err()
}

// run is output for a command that prints nothing of interest.
func run(ctx context.Context, m remote.Machine, cmd remote.Command) error {
	_, err := output(ctx, m, cmd)
	return err
}

// putFile streams a file of the controller's into a guest.
func putFile(ctx context.Context, m remote.Machine, from, to string, mode fs.FileMode) error {
	content, err := os.Open(from)
	if err != nil {
		return err
	}
	defer content.Close()
	return m.Put(ctx, to, mode, content)
}
