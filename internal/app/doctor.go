package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/images"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/telemetry/enroll"
	"labctl.invalid/labctl.git/internal/telemetry/kibana"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision"
)

// Doctor checks this machine, the cluster and the SIEM. It changes nothing.
func (l *Lab) Doctor(ctx context.Context) []provision.Finding {
	findings := append(l.Range.Doctor(ctx), l.checkPrograms())
	if l.awaitsSIEM(ctx) {
		return append(findings, provision.Finding{Check: "siem", OK: true, Detail: "up builds it at " + l.Spec.SIEM.Address.String()}, l.checkIntake())
	}
	findings = append(findings, l.checkSearch(ctx), l.checkIntake())
	findings = append(findings, l.checkWindows(ctx)...)
	if l.Spec.SIEM.Kibana != nil {
		findings = append(findings, l.checkKibana(ctx))
	}
	if l.Spec.SIEM.Agent != inventory.AgentSensor {
		findings = append(findings, l.checkVendorAgents(ctx)...)
	}
	return findings
}

// awaitsSIEM reports whether the range has a SIEM of its own that is yet to be built.
func (l *Lab) awaitsSIEM(ctx context.Context) bool {
	if !l.ownsSIEM() {
		return false
	}
	status, err := l.Status(ctx)
	return err != nil || slices.ContainsFunc(status.Hosts, func(h provision.HostStatus) bool {
		return h.VMID == 0 && l.Spec.Host(h.Name).Has(inventory.RoleSIEM)
	})
}

// failure describes a problem. The fix is for one that does not bring its own.
func failure(check string, err error, fix string) provision.Finding {
	if fixable, ok := errors.AsType[*enroll.Fixable](err); ok {
		fix = fixable.Fix
	}
	return provision.Finding{Check: check, Detail: err.Error(), Fix: fix}
}

func (l *Lab) checkVendorAgents(ctx context.Context) (findings []provision.Finding) {
	for _, err := range enroll.Check(ctx, l.Spec) {
		findings = append(findings, failure("agents", err, "set the server up as docs/siem-agents.md says"))
	}
	if len(findings) > 0 {
		return findings
	}
	detail := fmt.Sprintf("the server is ready for %s agents", l.Spec.SIEM.Agent)
	if l.Spec.SIEM.Defend != nil && !enroll.ReachesAgentsServers(l.Spec) {
		detail += "; the certificates behind the jump host were not checked"
	}
	return []provision.Finding{{Check: "agents", OK: true, Detail: detail}}
}

func (l *Lab) checkKibana(ctx context.Context) provision.Finding {
	server := *l.Spec.SIEM.Kibana
	client, err := kibana.New(server)
	if err == nil {
		err = client.CheckAccess(ctx)
	}
	switch {
	case search.Status(err) == http.StatusForbidden:
		return failure("kibana", errors.New("the account in siem.kibana may not import detection rules"), detect.RoleFix(l.declared, server, false))
	case err != nil:
		return failure("kibana", enroll.WithPin(err, "siem.kibana", server), "check the url, account and tls of siem.kibana")
	}
	return provision.Finding{Check: "kibana", OK: true, Detail: "the account may import detection rules"}
}

func (l *Lab) checkPrograms() provision.Finding {
	packages := map[string]string{}
	if l.onLocalNode() {
		packages["qemu-system-x86_64"], packages["qemu-img"] = "qemu-system-x86", "qemu-utils"
	}
	if l.usesDebianTemplate() && !images.DebianDisk(l.services.Dirs.Cache).Built() {
		packages["mmdebstrap"], packages["qemu-img"] = "mmdebstrap", "qemu-utils"
	}
	var missing []string
	for program, name := range packages {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return provision.Finding{Check: "programs", OK: true, Detail: "this machine has what the range needs"}
	}
	slices.Sort(missing)
	names := strings.Join(missing, " ")
	return provision.Finding{Check: "programs", Detail: "this machine lacks " + names, Fix: "apt-get install " + names}
}

func (l *Lab) checkSearch(ctx context.Context) provision.Finding {
	if l.store == nil {
		return provision.Finding{Check: "siem", OK: true, Detail: "up starts OpenSearch on loopback"}
	}
	server := *l.Spec.SIEM.Search
	lacking, err := l.store.CheckAccess(ctx)
	if err != nil {
		return failure("siem", enroll.WithPin(err, "siem.search", server), "check the url, account and tls of siem.search")
	}
	info, err := l.store.Client().Info(ctx)
	if len(lacking) > 0 {
		// An account that may not ask for the version is told so in its product's words.
		openSearch := info.Product == "OpenSearch" || err != nil && strings.Contains(err.Error(), "no permissions for")
		return failure("siem", fmt.Errorf("the account in siem.search may not %s", strings.Join(lacking, ", ")), detect.RoleFix(l.Spec, server, openSearch))
	}
	if err != nil {
		return failure("siem", err, "check the url, account and tls of siem.search")
	}
	return provision.Finding{Check: "siem", OK: true, Detail: fmt.Sprintf("%s %s answers at %s", info.Product, info.Version, server.URL)}
}

func (l *Lab) checkIntake() provision.Finding {
	intake := l.Spec.SIEM.Intake
	switch listening, direct := l.intakeAddress(); {
	case direct:
		return provision.Finding{Check: "intake", OK: true, Detail: fmt.Sprintf("sensors send to %s on this machine", intake)}
	case l.Spec.Proxmox.Management.Jump != nil:
		return provision.Finding{Check: "intake", OK: true, Detail: fmt.Sprintf("sensors send to %s, which needs a tunnel to %s", intake, listening)}
	}
	return provision.Finding{
		Check: "intake", Detail: fmt.Sprintf("sensors send to %s, which is not an address of this machine's", intake),
		Fix: "give this machine that address on the management network, or set siem.intake",
	}
}
