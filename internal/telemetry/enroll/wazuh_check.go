package enroll

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/inventory"
)

func (w *wazuh) Check(ctx context.Context) []error {
	err := w.checkPrivileges(ctx)
	if err == nil {
		err = w.checkManager(ctx)
	}
	if refusedWith(err, http.StatusForbidden) {
		err = w.withRoles(ctx, err)
	}
	return []error{WithPin(err, "siem.wazuh.api", w.settings.API), w.checkJournal()}
}

func (w *wazuh) checkJournal() error {
	linux := slices.ContainsFunc(w.spec.Hosts, func(h inventory.Host) bool { return !h.OS.Windows() })
	if !linux || detect.WazuhReadsJournal(w.settings.Version) {
		return nil
	}
	return &Fixable{
		fmt.Errorf("version %s of Wazuh's agent does not read the journal, so it would miss Linux logons", w.settings.Version),
		"set siem.wazuh.version to 4.9.0 or later",
	}
}

// checkPrivileges reads the account's policies. Trying a call would not do:
// an account that may not see agents or groups is told that there are none.
func (w *wazuh) checkPrivileges(ctx context.Context) error {
	var policies struct{ Data map[string]json.RawMessage }
	if err := w.do(ctx, http.MethodGet, "/security/users/me/policies", nil, &policies); err != nil {
		return err
	}
	allowedByDefault := string(policies.Data["rbac_mode"]) == `"black"`
	var lacking []string
	for _, action := range []string{"agent:read", "agent:delete", "group:read", "group:create", "group:update_config", "group:delete"} {
		var byResource map[string]string
		_ = json.Unmarshal(policies.Data[action], &byResource) // An action that no policy names is absent.
		effects := slices.Collect(maps.Values(byResource))
		if !slices.Contains(effects, "allow") && (!allowedByDefault || len(effects) > 0) {
			lacking = append(lacking, action)
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return w.withRoles(ctx, fmt.Errorf("the account in siem.wazuh.api lacks %s", strings.Join(lacking, ", ")))
}

// withRoles adds the command that gives the account the two stock roles that it needs.
func (w *wazuh) withRoles(ctx context.Context, cause error) error {
	me, err := ask[struct{ ID int }](ctx, w, http.MethodGet, "/security/users/me", nil)
	if err != nil || len(me.Data.Items) == 0 {
		return errors.Join(cause, err)
	}
	const security = "https://localhost:55000/security"
	return &Fixable{cause, fmt.Sprintf("give it the roles agents_admin and cluster_readonly. On the manager: "+
		`curl -k -X POST -H "Authorization: Bearer $(curl -sk -u wazuh -X POST '%s/user/authenticate?raw=true')" '%[1]s/users/%d/roles?role_ids=5,6'`,
		security, me.Data.Items[0].ID)}
}

// checkManager finds the settings of the manager's that the range cannot work with.
func (w *wazuh) checkManager(ctx context.Context) error {
	info, err := ask[struct{ Version string }](ctx, w, http.MethodGet, "/manager/info", nil)
	if err != nil {
		return err
	}
	for _, manager := range info.Data.Items {
		if have := versionOf(manager.Version); have[0] != 4 || slices.Compare(have, versionOf(w.settings.Version)) < 0 {
			return fmt.Errorf("the Wazuh manager is %s; it must be 4.x and no older than the agents' %s", manager.Version, w.settings.Version)
		}
	}
	type configuration struct {
		Global struct {
			Archives any `json:"logall_json"`
		}
		Auth struct {
			UsePassword any `json:"use_password"`
		}
	}
	answer, err := ask[configuration](ctx, w, http.MethodGet, "/manager/configuration", nil)
	if err != nil {
		return err
	}
	yes := func(value any) bool { return value == "yes" || value == true }
	if len(answer.Data.Items) == 0 || !yes(answer.Data.Items[0].Global.Archives) {
		return errors.New("the Wazuh manager keeps no archives, which rules need; set <logall_json>yes</logall_json> in its ossec.conf and enable archives in filebeat.yml")
	}
	password, err := w.settings.EnrolmentPassword.Read()
	if err == nil && password == "" && yes(answer.Data.Items[0].Auth.UsePassword) {
		return errors.New("the Wazuh manager wants a password for enrolment; set siem.wazuh.enrolment_password")
	}
	return err
}

// versionOf reads "v4.14.1" as three numbers, with 0 for what is missing.
func versionOf(text string) []int {
	numbers := make([]int, 3)
	for i, part := range strings.SplitN(strings.TrimPrefix(text, "v"), ".", len(numbers)) {
		numbers[i], _ = strconv.Atoi(part)
	}
	return numbers
}
