package ansible

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/internal/catalog"
)

const (
	// maxPlays is how many ansible-playbook run at once.
	maxPlays = 8
	// playTimeout bounds one role on one host.
	playTimeout = 3 * time.Hour
)

// Access is how Ansible gets into the guests.
type Access struct {
	// Inventory is from [Inventory].
	Inventory []byte
	// Password returns that of an account, named as user@domain. If it is nil, roles are told none.
	Password func(user string) (string, error)
}

// CheckSyntax has Ansible read the roles, which finds bad YAML and missing modules without a guest.
func (p *Plan) CheckSyntax(ctx context.Context) error {
	if len(p.plays) == 0 {
		return nil
	}
	return inScratch(func(scratch string) error {
		var plays []object
		for _, next := range p.plays {
			plays = append(plays, object{"hosts": "all", "roles": []string{next.Role}})
		}
		playbook, err := writeYAML(scratch, "all.yml", plays)
		if err == nil {
			_, err = p.output(ctx, "ansible-playbook", "--syntax-check", "-i", "localhost,", playbook)
		}
		return err
	})
}

// Apply runs the roles that the guests do not hold yet, and those that wait for one
// of these. Hosts go side by side. It returns what the guests hold, after a failure too.
func (p *Plan) Apply(ctx context.Context, held Applied, access Access) (Applied, error) {
	type outcome struct {
		over    chan struct{}
		ran, ok bool
		err     error
	}
	outcomes := map[*play]*outcome{}
	for _, next := range p.plays {
		outcomes[next] = &outcome{over: make(chan struct{})}
	}
	var group sync.WaitGroup
	slots := make(chan struct{}, maxPlays)
	for next, o := range outcomes {
		group.Go(func() {
			defer close(o.over)
			o.ran = !slices.Contains(held[next.host.Name], next.digest)
			for _, earlier := range next.waits {
				if <-outcomes[earlier].over; !outcomes[earlier].ok {
					return
				}
				o.ran = o.ran || outcomes[earlier].ran
			}
			if o.ran {
				slots <- struct{}{}
				o.err = inScratch(func(scratch string) error { return p.run(ctx, next, access, scratch) })
				<-slots
			}
			o.ok = o.err == nil
		})
	}
	group.Wait()
	now := Applied{}
	var failures []error
	for _, next := range p.plays {
		if o := outcomes[next]; o.ok {
			now[next.host.Name] = append(now[next.host.Name], next.digest)
		} else if o.err != nil {
			failures = append(failures, fmt.Errorf("%s: the Ansible role %s: %w", next.host.Name, next.Role, o.err))
		}
	}
	return now, errors.Join(failures...)
}

// Without returns a less the roles of the hosts that labctl has just set up, which may have undone their work.
// A controller's set-up makes the whole domain check its join.
func (p *Plan) Without(a Applied, setUp []string) Applied {
	rejoined := map[string]bool{}
	for _, host := range p.spec.Hosts {
		if slices.Contains(setUp, host.Name) && catalog.HasTrait(host.Roles, catalog.ServesDirectory) {
			rejoined[host.Domain] = true
		}
	}
	left := Applied{}
	for _, host := range p.spec.Hosts {
		if !slices.Contains(setUp, host.Name) && (!rejoined[host.Domain] || !catalog.HasTrait(host.Roles, catalog.InDomain)) {
			left[host.Name] = a[host.Name]
		}
	}
	return left
}

func (p *Plan) run(ctx context.Context, next *play, access Access, scratch string) error {
	ctx, cancel := context.WithTimeoutCause(progress.Host(ctx, next.host.Name), playTimeout, fmt.Errorf("it ran for over %v", playTimeout))
	defer cancel()
	defer progress.Step(ctx, "applying the Ansible role %s", next.Role)()
	defaults, secrets, err := ludusDefaults(p.spec.In(next.host.Domain), access.Password)
	if err != nil {
		return err
	}
	var files []string
	for i, text := range next.vars {
		files = append(files, filepath.Join(scratch, fmt.Sprintf("vars-%d.yml", i)))
		err = errors.Join(err, os.WriteFile(files[i], text, 0o600))
	}
	hosts := filepath.Join(scratch, "hosts.yml")
	playbook, written := writeYAML(scratch, "play.yml", []object{{
		"hosts": next.host.Name, "vars": object{"defaults": defaults, "ludus": ludusVMs(p.spec)}, "vars_files": files, "roles": []string{next.Role},
	}})
	if err := errors.Join(err, written, os.WriteFile(hosts, access.Inventory, 0o600)); err != nil {
		return err
	}
	log, err := createLog(filepath.Join(p.dir, "ansible", fmt.Sprintf("%s-%d-%s.log", next.host.Name, next.place+1, next.Role)), secrets)
	if err != nil {
		return err
	}
	cmd := p.command(ctx, "ansible-playbook", "-i", hosts, playbook)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(cmd.Env, "ANSIBLE_STDOUT_CALLBACK=default", "ANSIBLE_CALLBACK_RESULT_FORMAT=json", "ANSIBLE_SHOW_TASK_PATH_ON_FAILURE=1",
		"ANSIBLE_PIPELINING=1", "ANSIBLE_TIMEOUT=60", "ANSIBLE_SSH_CONTROL_PATH_DIR="+filepath.Join(scratch, "ssh"),
		"ANSIBLE_SSH_ARGS=-o ControlMaster=auto -o ControlPersist=60s -o ServerAliveInterval=15 -o ServerAliveCountMax=4")
	defer disconnect(filepath.Join(scratch, "ssh"))
	err = cmd.Run()
	if closed := log.Close(); err == nil {
		return closed
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return log.explain(err)
}

// disconnect ends the connections that SSH keeps, so that no logon of Ansible's is in the baseline.
func disconnect(dir string) {
	sockets, _ := os.ReadDir(dir) // Without the folder there are none.
	for _, socket := range sockets {
		_ = exec.Command("ssh", "-F", os.DevNull, "-S", filepath.Join(dir, socket.Name()), "-O", "exit", "guest").Run() // It fails if that one has ended.
	}
}

type object = map[string]any

func inScratch(work func(dir string) error) error {
	dir, err := os.MkdirTemp("", "labctl-ansible-")
	if err != nil {
		return err
	}
	return errors.Join(work(dir), os.RemoveAll(dir))
}

func writeYAML(dir, name string, content any) (string, error) {
	text, err := yaml.Marshal(content)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	return path, os.WriteFile(path, text, 0o600)
}
