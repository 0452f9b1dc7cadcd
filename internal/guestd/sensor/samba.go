package sensor

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

// sambaRecord has the fields of those of Samba's JSON audit records that the sensor reads.
type sambaRecord struct {
	Status, RemoteAddress             string
	ServiceDescription, ClientAccount string
	Operation, Action, UserSid        string
	DN, User, Group                   string
	Attributes                        map[string]json.RawMessage
}

const systemSID = "S-1-5-18"

// SambaEvent reads a line of a domain controller's JSON audit log. It returns
// nil unless that is an authentication or a change to the directory.
func SambaEvent(line string, now time.Time) ecs.Event {
	var entry struct{ Authentication, DsdbChange, PasswordChange, GroupChange *sambaRecord }
	if json.Unmarshal([]byte(line), &entry) != nil {
		return nil
	}
	switch {
	case entry.Authentication != nil:
		return entry.Authentication.logon(now)
	case entry.DsdbChange != nil:
		event := entry.DsdbChange.change(now, strings.ToLower(entry.DsdbChange.Operation), entry.DsdbChange.DN)
		event["directory.attributes"] = slices.Sorted(maps.Keys(entry.DsdbChange.Attributes))
		return event
	case entry.PasswordChange != nil:
		return entry.PasswordChange.change(now, "password_"+strings.ToLower(entry.PasswordChange.Action), entry.PasswordChange.DN)
	case entry.GroupChange != nil:
		action := "group_add"
		if entry.GroupChange.Action == "Removed" {
			action = "group_remove"
		}
		event := entry.GroupChange.change(now, action, entry.GroupChange.User)
		event["group.name"] = commonName(entry.GroupChange.Group)
		return event
	}
	return nil
}

func (r *sambaRecord) logon(now time.Time) ecs.Event {
	name := accountName(r.ClientAccount)
	event := ecs.New(now, "auth", "authentication", "domain_logon")
	event.Succeeded(r.Status == "NT_STATUS_OK")
	event.Source(strings.TrimPrefix(r.RemoteAddress, "ipv4:"))
	event.Housekeeping(name == "" || strings.HasSuffix(name, "$"))
	event["user.name"], event["service.name"], event["event.reason"] = name, r.ServiceDescription, r.Status
	return event
}

func (r *sambaRecord) change(now time.Time, action, dn string) ecs.Event {
	event := ecs.New(now, "directory", "iam", action)
	event.Succeeded(r.Status == "Success")
	event.Source(strings.TrimPrefix(r.RemoteAddress, "ipv4:"))
	// Samba itself counts logons in the directory, as the system account.
	event.Housekeeping(r.UserSid == systemSID)
	event["user.id"], event["directory.dn"] = r.UserSid, dn
	event["user.target.name"] = strings.ToLower(commonName(dn))
	return event
}

// commonName returns the value of a distinguished name's first part.
func commonName(dn string) string {
	// The extended form starts with parts such as <GUID=…>;.
	first, _, _ := strings.Cut(dn[strings.LastIndexByte(dn, ';')+1:], ",")
	_, name, _ := strings.Cut(first, "=")
	return name
}
