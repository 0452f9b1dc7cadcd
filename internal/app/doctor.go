package app

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"labctl.invalid/labctl.git/images"
	"labctl.invalid/labctl.git/internal/telemetry/enroll"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision"
)

// Doctor checks this machine, the cluster and the SIEM. It changes nothing.
func (l *Lab) Doctor(ctx context.Context) []provision.Finding {
	findings := append(l.Range.Doctor(ctx), l.checkPrograms(), l.checkSearch(ctx), l.checkIntake())
	if l.Spec.SIEM.Agent != inventory.AgentSensor {
		findings = append(findings, l.checkAgents(ctx))
	}
	return findings
}

func (l *Lab) checkAgents(ctx context.Context) provision.Finding {
	if err := enroll.Check(ctx, l.Spec); err != nil {
		return provision.Finding{Check: "agents", Detail: err.Error(), Fix: "set the server up as docs/siem-agents.md says"}
	}
	return provision.Finding{Check: "agents", OK: true, Detail: fmt.Sprintf("the server is ready for %s agents", l.Spec.SIEM.Agent)}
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
	info, err := l.store.Client().Info(ctx)
	if err != nil {
		return provision.Finding{Check: "siem", Detail: err.Error(), Fix: "check the url, account and tls of siem.search"}
	}
	return provision.Finding{Check: "siem", OK: true, Detail: fmt.Sprintf("%s %s answers at %s", info.Product, info.Version, l.Spec.SIEM.Search.URL)}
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
