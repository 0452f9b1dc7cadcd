package detect

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/source"
	"labctl.invalid/labctl.git/inventory"
)

// probeStream is one way by which a host's events reach the cluster. Each can
// stall while the others flow.
type probeStream struct {
	name, indices string
	hostField     string
	query         search.Object // finds the probe
}

// AwaitProbe returns once a probe is searchable in every stream that the host
// reports through, which shows that they all work now. It waits until ctx ends.
func (s *Store) AwaitProbe(ctx context.Context, host, sent string) error {
	declared := s.rng.Host(host)
	if declared == nil {
		return fmt.Errorf("the range has no host %s to await a probe from", host)
	}
	for _, stream := range probeStreams(s.rng, declared, sent) {
		if err := s.awaitStream(ctx, declared, stream); err != nil {
			return err
		}
	}
	return nil
}

func probeStreams(r *inventory.Range, host *inventory.Host, sent string) (streams []probeStream) {
	word, inbox := probe.Word(sent)
	holds := func(field string) search.Object {
		return search.Object{"wildcard": search.Object{field: "*" + word + "*"}}
	}
	says := func(field string) search.Object { return search.Object{"match_phrase": search.Object{field: word}} }
	if r.SIEM.Agent == inventory.AgentSensor || inbox {
		streams = append(streams, probeStream{"the sensor", source.SensorIndex(r.Name), "host.name", holds("process.command_line")})
	}
	logs := func(dataset string) string { return "logs-" + dataset + "*-" + source.Namespace(r.Name) }
	const archives = "wazuh-archives-4.x-*"
	switch agent := r.SIEM.Agent; {
	case agent == inventory.AgentDefend && host.OS.Windows():
		return append(streams,
			probeStream{"Defend", logs("endpoint.events.process"), "host.name", holds("process.command_line")},
			probeStream{"the event log", logs("windows.sysmon_operational") + "," + logs("system.security"), "host.name", holds("process.command_line")})
	case agent == inventory.AgentDefend:
		return append(streams,
			probeStream{"Defend", logs("endpoint.events.process"), "host.name", holds("process.command_line")},
			probeStream{"the logon log", logs("system.auth"), "host.name", says("message")})
	case agent == inventory.AgentWazuh && host.OS.Windows():
		return append(streams, probeStream{"the event log", archives, "agent.name", holds("data.win.eventdata.commandLine")})
	case agent == inventory.AgentWazuh:
		from := func(location string) search.Object {
			return search.Object{"bool": search.Object{"filter": []search.Object{{"term": search.Object{"location": location}}, says("full_log")}}}
		}
		streams = append(streams, probeStream{"the audit log", archives, "agent.name", from("/var/log/audit/audit.log")})
		if WazuhReadsJournal(r.SIEM.Wazuh.Version) {
			streams = append(streams, probeStream{"the journal", archives, "agent.name", from("journald")})
		}
	}
	return streams
}

// WazuhReadsJournal reports whether a version of Wazuh's agent reads journald.
// An older one wants /var/log/auth.log, which Debian 12 does not write.
func WazuhReadsJournal(version string) bool {
	var minor int
	_, err := fmt.Sscanf(version, "4.%d", &minor)
	return err == nil && minor >= 9
}

func (s *Store) awaitStream(ctx context.Context, host *inventory.Host, stream probeStream) error {
	var lastErr error
	for delay := s.sources[0].Interval; ; delay = min(delay+delay/50, time.Second) {
		found, err := s.findProbe(ctx, host, stream)
		if found {
			return nil
		}
		if err != nil && !search.Transient(err) && search.Status(err) != http.StatusNotFound {
			return fmt.Errorf("looking for a new event from %s: %w", host.Name, err)
		}
		if ctx.Err() == nil {
			lastErr = err
		}
		if err := wait.For(ctx, delay); err != nil {
			if lastErr != nil {
				err = fmt.Errorf("%w; the last search failed: %w", err, lastErr)
			}
			return fmt.Errorf("no new event from %s on %s reached %s: %w", stream.name, host.Name, stream.indices, err)
		}
	}
}

func (s *Store) findProbe(ctx context.Context, host *inventory.Host, stream probeStream) (bool, error) {
	s.refreshFeed(ctx)
	result, err := s.client.Search(ctx, stream.indices, search.Object{"size": 50, "sort": "_doc", "query": stream.query})
	if err != nil {
		return false, err
	}
	for _, hit := range result.Hits {
		if d, _ := source.Parse(hit.Source); s.rng.Host(d.Text(stream.hostField)) == host {
			return true, nil
		}
	}
	return false, nil
}

// refreshFeed hurries a vendor's indices along. An account that may not refresh
// them still sees every event, one refresh interval later.
func (s *Store) refreshFeed(ctx context.Context) {
	if s.sources[0].Vendor && !s.refreshRefused.Load() {
		err := s.client.Refresh(ctx, s.sources[0].Indices)
		s.refreshRefused.Store(search.Status(err) == http.StatusForbidden)
	}
}
