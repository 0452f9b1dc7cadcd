package images

import (
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/telemetry/enroll"
	"labctl.invalid/labctl.git/inventory"
)

// ownSIEM returns the host that runs the vendor's server, or nil if the user does.
func (g *Guests) ownSIEM() *inventory.Host {
	if hosts := g.spec.HostsThat(catalog.Collects); len(hosts) > 0 {
		return hosts[0]
	}
	return nil
}

// siemStep installs the vendor's server. It needs the router, and comes before any agent's step.
func (l linux) siemStep() step {
	s := l.spec.SIEM
	name, script, vars := "installing Wazuh", "siem-wazuh.sh", variables{"address": s.Address.String()}
	if s.Defend != nil {
		name, script, vars["version"] = "installing Elasticsearch, Kibana and Fleet Server", "siem-elastic.sh", s.Defend.Version
	} else {
		vars["version"] = s.Wazuh.Version
	}
	return scriptStep(stageReplica, name, script, vars, l.siemSecrets)
}

func (l linux) siemSecrets() (variables, error) {
	secrets := variables{}
	var errs []error
	for name, file := range map[string]string{
		"authority": enroll.AuthorityFile, "certificate": enroll.CertificateFile, "key": enroll.KeyFile,
		"password": enroll.PasswordFile, "enrolment": enroll.EnrolmentFile,
	} {
		text, err := os.ReadFile(filepath.Join(enroll.OwnFolder(l.spec, l.stateDir), file))
		secrets[name], errs = strings.TrimSpace(string(text)), append(errs, err)
	}
	if block, _ := pem.Decode([]byte(secrets["authority"])); block != nil {
		secrets["fingerprint"] = fmt.Sprintf("%x", sha256.Sum256(block.Bytes))
	}
	for _, name := range []string{"kibana_password", "kibana_key"} {
		secret, err := l.secret(name)
		secrets[name], errs = secret+secret, append(errs, err) // Kibana's key needs 32 characters.
	}
	return secrets, errors.Join(errs...)
}
