package source

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"
)

// SensorIndex names the index of a range's sensor events.
func SensorIndex(rangeName string) string { return "labctl-audit-" + rangeName }

// Sensor describes labctl's own sensor, whose events the intake stores.
func Sensor(rangeName string) *Source {
	return &Source{
		Indices:  SensorIndex(rangeName),
		Ingested: "event.ingested",
		Interval: 10 * time.Millisecond,
		view:     ecsView,
		identity: func(d Document) string { return d.Text("event.id") },
	}
}

// Namespace is the data stream namespace that a range's Fleet policies must use.
func Namespace(rangeName string) string { return strings.ReplaceAll(rangeName, "-", "_") }

// elastic describes Elastic Agent: Defend and the integrations beside it.
func elastic(rangeName string) *Source {
	var indices []string
	for _, dataset := range []string{"endpoint.events.*", "endpoint.alerts*", "system.*", "windows.*", "winlog.*", "auditd_manager.*"} {
		indices = append(indices, "logs-"+dataset+"-"+Namespace(rangeName))
	}
	return &Source{
		Indices:     strings.Join(indices, ","),
		Ingested:    "event.ingested",
		Interval:    vendorInterval,
		Vendor:      true,
		CommandLine: "process.command_line",
		Stamps:      []string{"@timestamp"},
		view:        ecsView,
		// A reverted guest counts its ids and records again, so the time is part of the identity.
		identity: func(d Document) string {
			id := d.Text("event.id", "winlog.record_id", "log.offset", "auditd.sequence")
			if id == "" {
				return ""
			}
			return d.join("event.dataset", "winlog.channel", "@timestamp") + id
		},
	}
}

// ecsView reads the sensor's, Elastic Defend's and the Elastic integrations' documents.
func ecsView(d Document) Event {
	executable := d.Text("process.executable")
	e := Event{
		Time:              d.Time("@timestamp", "event.ingested"),
		Kind:              ecsKind(d),
		Action:            d.Text("event.action"),
		Outcome:           d.Text("event.outcome"),
		Host:              d.Text("host.name", "host.hostname", "winlog.computer_name"),
		User:              accountName(d.Text("user.name", "winlog.event_data.SourceUser")),
		PID:               d.Number("process.pid"),
		ProcessName:       cmp.Or(d.Text("process.name"), baseName(executable)),
		Executable:        executable,
		CommandLine:       d.Text("process.command_line", "process.title"),
		ParentPID:         d.Number("process.parent.pid"),
		ParentName:        baseName(d.Text("process.parent.name", "process.parent.executable")),
		ParentCommandLine: d.Text("process.parent.command_line"),
		FilePath:          d.Text("file.path", "registry.path", "dll.path"),
		Domain:            domainName(d.Text("dns.question.name", "url.domain")),
		SourceIP:          d.Text("source.ip"),
		DestIP:            d.Text("destination.ip"),
		DestPort:          d.Number("destination.port"),
		Protocol:          d.Text("network.transport"),
		Bytes:             d.Number("http.request.bytes", "source.bytes", "network.bytes"),
		AuthType:          d.Text("service.name", "winlog.logon.type", "system.auth.ssh.method"),
	}
	if e.Tag = d.Text("plant.tag"); e.Tag != "" {
		e.Unit = d.Text("plant.unit")
		if number, ok := d.Get("plant.value").(json.Number); ok {
			if value, err := number.Float64(); err == nil {
				e.Value = &value
			}
		}
	}
	if d.Text("winlog.channel") == openSSHChannel {
		readSSHLogon(&e, d.Text("winlog.event_data.payload"))
	}
	return e
}

var categoryKinds = map[string]Kind{
	"process": KindProcess, "file": KindFile, "authentication": KindAuth, "iam": KindDirectory,
	"network": KindNetwork, "registry": KindRegistry, "configuration": KindRegistry,
}

func ecsKind(d Document) Kind {
	if kind, ok := strings.CutPrefix(d.Text("event.dataset"), "labctl."); ok {
		return Kind(kind)
	}
	if d.Text("dns.question.name") != "" {
		return KindDNS
	}
	return cmp.Or(categoryKinds[d.Text("event.category")], KindOther)
}
