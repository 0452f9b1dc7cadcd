package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"path/filepath"
	"testing"

	"labctl.invalid/labctl.git/images"
	"labctl.invalid/labctl.git/internal/base/home"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

// execMachine reaches a guest through labctl exec.
type execMachine struct {
	remote.Machine
	b    *bench
	host *inventory.Host
	// after, if set, sees each command's result.
	after func(remote.Result)
}

func (m execMachine) Host() *inventory.Host { return m.host }

func (m execMachine) Run(ctx context.Context, c remote.Command) (remote.Result, error) {
	var stdout, stderr bytes.Buffer
	cmd := m.b.command(ctx, append([]string{"exec", m.host.Name, "--"}, c.Args...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(c.Stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return remote.Result{}, err
	}
	result := remote.Result{Stdout: stdout.Bytes(), Stderr: stderr.Bytes(), Status: cmd.ProcessState.ExitCode()}
	if m.after != nil {
		m.after(result)
	}
	return result, nil
}

func (m execMachine) Agent(ctx context.Context, c remote.Command) (remote.Result, error) {
	return m.Run(ctx, c)
}

func (m execMachine) Put(ctx context.Context, path string, mode fs.FileMode, content io.Reader) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	result, err := m.Run(ctx, remote.Command{Args: []string{"install", "-D", fmt.Sprintf("--mode=%o", mode), "/dev/stdin", path}, Stdin: data})
	if err != nil {
		return err
	}
	return result.Err()
}

// noTelemetry stands where these tests have no agent whose events could arrive.
type noTelemetry struct{}

func (noTelemetry) Token(string) (string, error)                     { return "none", nil }
func (noTelemetry) AwaitProbe(context.Context, string, string) error { return nil }

// software lets a test set the shared guests up as a changed range file would,
// without a new baseline. A revert undoes that when the test ends.
func (b *bench) software(t *testing.T, change func(*inventory.Range), after func(remote.Result)) (*images.Guests, remote.Machines) {
	t.Helper()
	b.revertAfter(t)
	spec, err := inventory.Load(filepath.Join(b.dir, "range.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	change(spec)
	spec.Proxmox = &inventory.Proxmox{Management: inventory.Management{CIDR: netip.MustParsePrefix("10.254.0.0/22")}}
	spec.SIEM.Intake = netip.MustParseAddrPort("10.254.0.1:9280")
	all := remote.Machines{}
	for i, host := range spec.Hosts {
		all[host.Name] = execMachine{b: b, host: &spec.Hosts[i], after: after}
	}
	dirs := home.At(b.home)
	return images.NewGuests(images.Options{Range: spec, StateDir: dirs.Range(spec.Name), CacheDir: dirs.Cache, Telemetry: noTelemetry{}}), all
}
