package quick

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"path"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/inventory"
)

const root = "root"

// shell leaves the events that the sensor would report of one step.
type shell struct {
	*world
	*session
	step inventory.ScenarioStep
	act  int
	bash process
}

// process is a started program, as the fields of its events.
type process event

func (sh *shell) home(name string) string { return "/home/" + sh.user + "/" + name }

func (sh *shell) canary() string { return "/srv/restricted/" + sh.step.File }

func (sh *shell) report(by *inventory.Host, dataset, action string, fields event) {
	e := event{"host.name": by.Name, "event.dataset": "labctl." + dataset, "event.action": action, "event.outcome": "success"}
	maps.Copy(e, fields)
	sh.telemetry.add(sh.user, sh.act, e)
}

// hear is report for what another host sees this one do.
func (sh *shell) hear(by *inventory.Host, dataset, action string, fields event) {
	fields["source.ip"] = sh.host.Addresses[0].String()
	sh.report(by, dataset, action, fields)
}

func (sh *shell) logOn() error {
	dc, err := sh.controller(sh.host)
	if err != nil {
		return fmt.Errorf("logging on to %s as %s: %w", sh.host.Name, sh.user, err)
	}
	origin := "127.0.0.1"
	if sh.via != nil {
		origin = sh.via.host.Addresses[0].String()
	}
	sh.hear(dc, "auth", "domain_logon", event{"user.name": sh.user})
	sh.report(sh.host, "auth", "logon", event{"user.name": sh.user, "service.name": "sshd", "source.ip": origin})
	return nil
}

// perform runs the step's command. Of a step from a file, only its text is known.
func (sh *shell) perform() error {
	sh.bash = sh.spawn(process{"process.command_line": "sshd: " + sh.user + "@notty", "user.name": sh.user}, "bash")
	if footprint := footprints[string(sh.step.Do)]; footprint != nil {
		return footprint(sh)
	}
	names := map[string]string{"file": sh.step.File, "canary": sh.canary(), "domain": sh.step.Domain, "account": sh.step.Account}
	command := catalog.Placeholder.ReplaceAllStringFunc(cmp.Or(sh.step.Entry().Linux, sh.step.Entry().Windows), func(placeholder string) string {
		return cmp.Or(names[strings.Trim(placeholder, "{ }")], placeholder)
	})
	sh.run(command)
	switch {
	case sh.step.Domain != "":
		return sh.call(sh.step.Domain)
	case sh.step.Host != "" && !sh.step.Entry().LogsOn():
		return sh.reach(sh.host, sh.spec.Host(sh.step.Host), modbusPort)
	}
	return nil
}

// run starts programs from the shell, and returns the last.
func (sh *shell) run(lines ...string) (last process) {
	for _, line := range lines {
		last = sh.spawn(sh.bash, line)
	}
	return last
}

// spawn numbers each user's processes apart, so that their ids do not depend on who went first.
func (sh *shell) spawn(parent process, line string) process {
	sh.pids[sh.user] = cmp.Or(sh.pids[sh.user], 1000+int(crc32.ChecksumIEEE([]byte(sh.user))%30000)) + 1
	program, _, _ := strings.Cut(line, " ")
	p := process{
		"user.name": parent["user.name"], "process.pid": number(sh.pids[sh.user]), "process.command_line": line,
		"process.name": path.Base(program), "process.executable": path.Join("/usr/bin", path.Base(program)),
		"process.parent.pid": parent["process.pid"], "process.parent.command_line": parent["process.command_line"],
		"process.parent.name": parent["process.name"], "process.parent.executable": parent["process.executable"],
	}
	if parent["process.name"] == "sudo" {
		p["user.name"] = root
	}
	sh.report(sh.host, "process", "exec", event(p))
	return p
}

func (sh *shell) touch(by process, action, name string) {
	fields := maps.Clone(event(by))
	fields["file.path"] = name
	sh.report(sh.host, "file", action, fields)
	if action == "write" {
		sh.files[catalog.OnHost(sh.host.Name, name)] = file{owner: fmt.Sprint(by["user.name"])}
	}
}

func (sh *shell) lookUp(name string) error {
	heard, answered := sh.resolves(sh.host, name)
	if heard {
		sh.hear(sh.router(), "dns", "dns_query", event{"dns.question.name": name, "event.outcome": nil})
	}
	if !answered {
		return fmt.Errorf("could not resolve %s", name)
	}
	return nil
}

// call asks the sink for a page.
func (sh *shell) call(domain string) error {
	if err := sh.lookUp(domain); err != nil {
		return err
	}
	if slices.Contains(sh.addresses, sh.spec.Networks[0].Gateway()) {
		return fmt.Errorf("could not connect to %s", domain)
	}
	sh.hear(sh.router(), "network", "http_request", event{"url.domain": domain})
	return nil
}
