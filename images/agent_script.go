package images

import (
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/telemetry/enroll"
	"labctl.invalid/labctl.git/inventory"
)

// enrolmentSettings are the variables of an agent's script, but for secrets.
func enrolmentSettings(spec *inventory.Range, host *inventory.Host) variables {
	if defend := spec.SIEM.Defend; defend != nil {
		return variables{"url": "https://" + defend.FleetServer.String(), "tag": enroll.HostTag + host.Name, "authority": ""}
	}
	return variables{"manager": spec.SIEM.Wazuh.Manager.String(), "name": host.Name, "group": enroll.Group(spec)}
}

// agentFolder is where a guest gets the installer. It ends in a separator.
func agentFolder(host *inventory.Host) string {
	if host.OS.Windows() {
		return `C:\ProgramData\labctl\agent\`
	}
	return linuxStateDir + "/agent/"
}

// agentScript returns the command that runs the vendor's script for a host's system.
// The action "identify" prints the agent's id, if it has one, and "install" enrols afresh.
func agentScript(spec *inventory.Range, host *inventory.Host, vars variables) remote.Command {
	if host.OS.Windows() {
		return powerShell(string(spec.SIEM.Agent)+".ps1", vars)
	}
	return bash(string(spec.SIEM.Agent)+".sh", vars)
}
