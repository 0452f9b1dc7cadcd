package intruder

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

// adminTimeout bounds whatever an actor asks of a guest as its administrator.
const adminTimeout = 2 * time.Minute

var errStuck = fmt.Errorf("the guest did not answer within %s", adminTimeout)

// ask runs a command as the guest's administrator, over the management network.
func ask(ctx context.Context, m remote.Machine, cmd remote.Command) (remote.Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, adminTimeout, errStuck)
	defer cancel()
	result, err := m.Run(ctx, cmd)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

// put writes a file in the same way.
func put(ctx context.Context, m remote.Machine, path string, mode fs.FileMode, content string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, adminTimeout, errStuck)
	defer cancel()
	err := m.Put(ctx, path, mode, strings.NewReader(content))
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return err
}

// grant gives the logon's user the right that a step needs, until the next revert.
func (l *logon) grant(ctx context.Context, step inventory.ScenarioStep) error {
	switch step.Entry().Needs {
	case catalog.WriteCron:
		return l.grantSudo(ctx, "/etc/cron.d/"+step.File)
	case catalog.WriteSudoers:
		return l.grantSudo(ctx, "/etc/sudoers.d/"+step.File)
	case catalog.AddAdmins:
		return l.grantAdmins(ctx)
	}
	return nil
}

// grantSudo lets the user write one file. The steps' Windows forms need no right.
func (l *logon) grantSudo(ctx context.Context, path string) error {
	if l.host.OS.Windows() {
		return nil
	}
	rule := fmt.Sprintf("\"%s\" ALL=(root) NOPASSWD: /usr/bin/tee %s\n", l.user, path)
	// No step's file begins with an underscore.
	return put(ctx, l.machine(), fmt.Sprintf("/etc/sudoers.d/_labctl-%.8x", sha256.Sum256([]byte(rule))), 0o440, rule)
}

//go:embed grant-admins.sh
var grantAdminsScript []byte

// grantAdmins lets the user change the members of Domain Admins. Every
// controller is told, so that nothing waits for replication.
func (l *logon) grantAdmins(ctx context.Context) error {
	domain := l.world.Range.Domain
	root := "DC=" + strings.ReplaceAll(strings.ToUpper(domain.Name), ".", ",DC=")
	for _, dc := range l.world.Range.HostsThat(catalog.ServesDirectory) {
		cmd := remote.Command{Args: []string{"bash", "-s", root, l.user}, Stdin: grantAdminsScript}
		if dc.OS.Windows() {
			cmd = remote.Command{Args: []string{"dsacls.exe", `\\localhost\CN=Domain Admins,CN=Users,` + root, "/G", domain.NetBIOS + `\` + l.user + ":RPWP;member"}}
		}
		result, err := ask(ctx, l.world.Machines[dc.Name], cmd)
		if err == nil {
			err = result.Err()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", dc.Name, err)
		}
	}
	return nil
}
