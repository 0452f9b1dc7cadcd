package enroll

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/inventory"
)

func (f *fleet) Check(ctx context.Context) []error {
	err := f.checkPrivileges(ctx)
	var output route
	if err == nil {
		_, output, err = f.routes(ctx)
	}
	if refusedWith(err, http.StatusForbidden) {
		err = f.withRole(err)
	}
	if err != nil {
		return []error{WithPin(err, "siem.kibana", *f.spec.SIEM.Kibana)}
	}
	if !ReachesAgentsServers(f.spec) {
		return nil
	}
	return []error{f.checkFleetServerCertificate(ctx), f.checkOutputCertificate(ctx, output)}
}

// ReachesAgentsServers reports whether this machine can connect where agents
// do, which it must to check the certificates that they are shown.
func ReachesAgentsServers(spec *inventory.Range) bool {
	return spec.Proxmox == nil || spec.Proxmox.Management.Jump == nil
}

// checkPrivileges edits things that do not exist. Kibana answers 403 to an
// account that may not, and 404 to one that may.
func (f *fleet) checkPrivileges(ctx context.Context) error {
	absent := f.policyID + ".absent"
	var lacking []string
	for _, trial := range []struct {
		privilege, method, path string
		body                    object
	}{
		{"agents", http.MethodPost, "/agents/" + absent + "/unenroll", object{"revoke": true}},
		{"agent policies", http.MethodPost, "/agent_policies/delete", object{"agentPolicyId": absent}},
		{"integrations", http.MethodPut, "/package_policies/" + absent, object{"name": absent}},
	} {
		err := unlessMissing(f.do(ctx, trial.method, trial.path, trial.body, nil))
		if refusedWith(err, http.StatusForbidden) {
			lacking = append(lacking, trial.privilege)
		} else if err != nil && !refusedWith(err, http.StatusBadRequest) {
			return err
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return f.withRole(fmt.Errorf("the account in siem.kibana may not manage Fleet's %s", strings.Join(lacking, ", ")))
}

func (f *fleet) withRole(cause error) error {
	return &Fixable{cause, detect.RoleFix(f.spec, *f.spec.SIEM.Kibana, false)}
}

// checkFleetServerCertificate connects as an agent that enrols does: by address, trusting ca_file.
func (f *fleet) checkFleetServerCertificate(ctx context.Context) error {
	settings := f.spec.SIEM.Defend
	trust, err := inventory.TLS{CAFile: settings.CAFile}.Config()
	if err != nil {
		return fmt.Errorf("siem.defend.ca_file: %w", err)
	}
	err = handshake(ctx, settings.FleetServer, trust)
	failure, refused := errors.AsType[*tls.CertificateVerificationError](err)
	address := settings.FleetServer.Addr()
	switch {
	case err == nil:
		return nil
	case !refused:
		return fmt.Errorf("reaching Fleet Server at %s: %w", settings.FleetServer, err)
	case failure.UnverifiedCertificates[0].VerifyHostname(address.String()) == nil:
		return &Fixable{
			fmt.Errorf("agents will not trust Fleet Server's certificate: %w", failure.Err),
			"set siem.defend.ca_file to the authority that signed it, or to the certificate itself if it is self-signed",
		}
	}
	// Quick Start makes one for the machine's name, and throws its authority away.
	return &Fixable{
		fmt.Errorf("agents enrol at %s, and Fleet Server's certificate does not name that address", address),
		fmt.Sprintf("on Fleet Server's machine run: openssl req -x509 -newkey rsa:2048 -nodes -days 825 -subj /CN=fleet-server "+
			"-addext subjectAltName=IP:%s -keyout fleet.key -out fleet.crt; then run Kibana's install command again with "+
			"--force --url=https://%s --certificate-authorities=$PWD/fleet.crt --fleet-server-cert=$PWD/fleet.crt --fleet-server-cert-key=$PWD/fleet.key; "+
			"then set siem.defend.ca_file to a copy of fleet.crt", address, settings.FleetServer),
	}
}

// checkOutputCertificate checks the name on Elasticsearch's certificate, and
// that the output gives agents some authority for it.
func (f *fleet) checkOutputCertificate(ctx context.Context, output route) error {
	address := f.spec.SIEM.Defend.Output
	if output.schemeFor(address) != "https" {
		return nil
	}
	err := handshake(ctx, address, nil)
	failure, refused := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil:
		return nil
	case !refused:
		return fmt.Errorf("reaching Fleet's output at %s: %w", address, err)
	case failure.UnverifiedCertificates[0].VerifyHostname(address.Addr().String()) != nil:
		return &Fixable{
			fmt.Errorf("agents send events to %s, and Elasticsearch's certificate does not name that address", address.Addr()),
			"on Elasticsearch's machine make one that does: sudo /usr/share/elasticsearch/bin/elasticsearch-certutil http",
		}
	case output.Fingerprint == "" && len(output.SSL.Authorities) == 0 && !strings.Contains(output.YAML, "ssl"):
		return &Fixable{
			fmt.Errorf("the Fleet output %s names no authority, so agents will not trust Elasticsearch", output.ID),
			"under Fleet, Settings give the output the trusted fingerprint that this prints on Elasticsearch's machine: " +
				"sudo openssl x509 -outform der -in /etc/elasticsearch/certs/http_ca.crt | sha256sum",
		}
	}
	return nil
}
