package control

import (
	"cmp"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// deedsQuery finds what people did that a rule of the site speaks of.
const deedsQuery = `SELECT event_id, action, host_id, src_host, user_id, domain, command_line, parent_command_line, file_path, created_at
FROM events WHERE trust_tier = 'verified' AND outcome = 'success' AND user_id IN (SELECT user_id FROM people)
AND (action IN ('logon', 'read') OR file_path LIKE '%/autostart/%'
OR action = 'exec' AND process_name IN ('sh', 'curl', 'getent', 'smbclient', 'net', 'sudo', 'echo', 'labctl-guest'))
ORDER BY created_at, event_id`

type event struct {
	Action  string
	Domain  string
	Host    string `json:"host_id"`
	From    string `json:"src_host"`
	User    string `json:"user_id"`
	Command string `json:"command_line"`
	Parent  string `json:"parent_command_line"`
	Path    string `json:"file_path"`
	At      string `json:"created_at"`
}

// deed is an event in the terms of the site's rules.
type deed struct {
	event
	// verb is begin, read or contact, or the category of the record that the deed needs.
	verb    string
	subject string
	value   int
	script  string // the path of the script that did it, if one did
}

var (
	downloaded = regexp.MustCompile(`\S*/Downloads/\S+`)
	encoded    = regexp.MustCompile(`^getent hosts [0-9a-f]{32}\.(\S+)`)
	// commands gives the category that a command needs. The group is its subject.
	commands = map[string]*regexp.Regexp{
		"transfer":      regexp.MustCompile(`^curl .*--upload-file /srv/restricted/(\S+)`),
		"password_test": regexp.MustCompile(`^smbclient .*--user=()`),
		"group":         regexp.MustCompile(`^net rpc group addmem Domain Admins (\S+)`),
		"cron":          regexp.MustCompile(`^sudo .* /etc/cron\.d/(\S+)`),
		"sudo":          regexp.MustCompile(`^sudo .* /etc/sudoers\.d/(\S+)`),
		"ssh_key":       regexp.MustCompile(`^/bin/echo # (\S+)`),
		"setpoint":      regexp.MustCompile(`labctl-guest modbus write (\S+ \d+ \d+)$`),
	}
)

// deedsOf reads an event. hostAt names the host that has an address.
func deedsOf(e event, hostAt map[string]string) (deeds []deed) {
	switch e.Action {
	case "logon":
		if e.From == "" { // an onward logon began elsewhere
			deeds = append(deeds, deed{event: e, verb: "begin"})
		}
		return deeds
	case "read":
		return []deed{{event: e, verb: "read", subject: path.Base(e.Path)}}
	case "write":
		return []deed{{event: e, verb: "autostart", subject: stem(e.Path)}}
	}
	if m := encoded.FindStringSubmatch(e.Command); m != nil {
		e.Domain = m[1]
	}
	script := cmp.Or(downloaded.FindString(e.Command), downloaded.FindString(e.Parent))
	if script != "" {
		deeds = append(deeds, deed{event: e, verb: "software", subject: stem(script), script: script})
	}
	if e.Domain != "" {
		deeds = append(deeds, deed{event: e, verb: "contact", script: script})
	}
	for category, pattern := range commands {
		if m := pattern.FindStringSubmatch(e.Command); m != nil {
			d := deed{event: e, verb: category, subject: m[1]}
			if words := strings.Fields(m[1]); category == "setpoint" {
				d.Host, d.subject = hostAt[words[0]], ""
				d.value, _ = strconv.Atoi(words[2]) // the pattern took digits
			}
			deeds = append(deeds, d)
		}
	}
	return deeds
}

func stem(name string) string { return strings.TrimSuffix(path.Base(name), path.Ext(name)) }
