package detect

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/inventory"
)

// probeIn stores a probe's event as one stream would.
type probeIn func(t *testing.T, s *Store, word string)

func storeProbeEvent(t *testing.T, s *Store, index string, doc object) {
	t.Helper()
	if rejected, err := s.client.Append(t.Context(), []search.Doc{{Index: index, Source: doc}}, true); err != nil || len(rejected) > 0 {
		t.Fatal(rejected, err)
	}
}

func probeAsProcess(install func(testing.TB, *Store) string, launch func(testing.TB, Launch) object) probeIn {
	return func(t *testing.T, s *Store, word string) {
		now := time.Now()
		storeProbeEvent(t, s, install(t, s), launch(t, Launch{Time: now, Arrived: now, Host: "WS01", Command: "cmd /c echo " + word}))
	}
}

func probeInWazuhLog(location, before, after string) probeIn {
	return func(t *testing.T, s *Store, word string) {
		storeProbeEvent(t, s, installWazuh(t, s), with(object{}, object{"agent.name": "ws01", "location": location, "full_log": before + word + after}))
	}
}

func probeInLogonLog(t *testing.T, s *Store, word string) {
	index := dataStream(t, s, "system.auth", object{"properties": object{"message": object{"type": "match_only_text"}}})
	storeProbeEvent(t, s, index, object{"@timestamp": time.Now().UTC(), "host": object{"name": "ws01"}, "message": word})
}

func probeInSensor(t *testing.T, s *Store, word string) { send(t, s, "ws01", process("1", word)) }

func TestAProbeMustArriveInEveryStreamOfItsHost(t *testing.T) {
	type stream struct {
		name  string
		store probeIn
	}
	sensor, defend := stream{"the sensor", probeInSensor}, stream{"Defend", probeAsProcess(installDefend, defendProcess)}
	audit := stream{"the audit log", probeInWazuhLog("/var/log/audit/audit.log", `type=EXECVE msg=audit(1.1:9): argc=6 a0="logger" a5="`, `" type=CWD`)}
	journal := stream{"the journal", probeInWazuhLog("journald", "Jan 05 10:00:00 ws01 labctl[7]: ", "")}
	for name, c := range map[string]struct {
		agent          inventory.Agent
		system         inventory.OS
		version, inbox string
		streams        []stream
	}{
		"Defend on Windows": {inventory.AgentDefend, inventory.Windows11, "", "", []stream{defend, {"the event log", probeAsProcess(installSysmon, sysmonProcess)}}},
		"Defend on Linux":   {inventory.AgentDefend, inventory.Debian12, "", "+inbox", []stream{sensor, defend, {"the logon log", probeInLogonLog}}},
		"Wazuh on Windows":  {inventory.AgentWazuh, inventory.Windows11, "4.14.1", "", []stream{{"the event log", probeAsProcess(installWazuh, wazuhProcess)}}},
		"Wazuh on Linux":    {inventory.AgentWazuh, inventory.Debian12, "4.14.1", "+inbox", []stream{sensor, audit, journal}},
		"an old Wazuh beside a sensor without an inbox": {inventory.AgentWazuh, inventory.Debian12, "4.8.2", "", []stream{audit}},
	} {
		t.Run(name, func(t *testing.T) {
			s, word := newStore(t, c.agent), probe.New()
			s.rng.Host("ws01").OS, s.rng.SIEM.Wazuh = c.system, &inventory.Wazuh{Version: c.version}
			streams := probeStreams(s.rng, s.rng.Host("ws01"), word+c.inbox)
			if len(streams) != len(c.streams) {
				t.Fatalf("awaits %v", streams)
			}
			for i, next := range c.streams {
				if found, _ := s.findProbe(t.Context(), s.rng.Host("ws01"), streams[i]); found || streams[i].name != next.name {
					t.Fatalf("%s is proved before %s has reported", streams[i].name, next.name)
				}
				if i == len(c.streams)-1 {
					ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
					err := s.AwaitProbe(ctx, "ws01", word+c.inbox)
					if cancel(); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "on ws01") {
						t.Errorf("without %s: got %v", next.name, err)
					}
				}
				next.store(t, s, word)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			check(t, s.AwaitProbe(ctx, "ws01", word+c.inbox))
		})
	}
}
