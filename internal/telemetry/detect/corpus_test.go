package detect

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/source"
	"labctl.invalid/labctl.git/internal/testutil/measure"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

// Corpus unpacks the SigmaHQ rules and returns their folder.
func Corpus(tb testing.TB) string {
	tb.Helper()
	dir := tb.TempDir()
	must(exec.Command("tar", "-xzf", testenv.Shared(tb, "sigma", "corpus", "rules.tar.gz"), "-C", dir).Output())(tb)
	return dir
}

// ecsNames are where the Sysmon integration moves the fields that most rules use.
var ecsNames = map[string]string{
	"Image": "process.executable", "CommandLine": "process.command_line", "OriginalFileName": "process.pe.original_file_name",
	"ParentImage": "process.parent.executable", "ParentCommandLine": "process.parent.command_line",
	"CurrentDirectory": "process.working_directory", "TargetFilename": "file.path", "TargetObject": "registry.path",
	"ImageLoaded": "file.path", "QueryName": "dns.question.name", "DestinationIp": "destination.ip", "DestinationPort": "destination.port",
}

func sysmonEvent(code any, data object) object {
	fields := object{"event.code": fmt.Sprint(code), "winlog.channel": "Microsoft-Windows-Sysmon/Operational", "winlog.provider_name": "Microsoft-Windows-Sysmon"}
	var message strings.Builder
	for name, value := range data {
		fmt.Fprintf(&message, "%s: %v\n", name, value)
		fields[cmp.Or(ecsNames[name], "winlog.event_data."+name)] = fmt.Sprint(value)
	}
	fields["message"] = message.String()
	return fields
}

// recordedAttacks are the Sysmon events that the corpus's rules were tested on.
func recordedAttacks(tb testing.TB) (events []object) {
	tb.Helper()
	for line := range bytes.Lines(must(os.ReadFile(testenv.Shared(tb, "sigma", "corpus", "regression.jsonl")))(tb)) {
		recorded, _ := must(source.Parse(line))(tb)["events"].([]any)
		for _, event := range recorded {
			if d := source.Document(event.(object)); strings.Contains(d.Text("Event.System.Channel"), "Sysmon") {
				events = append(events, sysmonEvent(d.Get("Event.System.EventID"), d.Get("Event.EventData").(object)))
			}
		}
	}
	return events
}

// routineEvent is a workstation's ordinary activity. Names of files and ids vary, as they do in life.
func routineEvent(random *rand.Rand) object {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	name := pick("svchost.exe", "RuntimeBroker.exe", "notepad.exe", "taskhostw.exe", "SearchProtocolHost.exe", "cmd.exe", "dllhost.exe")
	image, id := `C:\Windows\System32\`+name, strconv.FormatUint(uint64(random.Uint32()), 16)
	file := `C:\Users\` + pick("clerk1", "clerk2", "engineer1") + `\Documents\report-` + id + pick(".txt", ".csv", ".pdf")
	switch kind := random.IntN(10); {
	case kind < 4:
		return sysmonEvent(1, object{
			"Image": image, "OriginalFileName": name, "CommandLine": image + " -k " + pick("netsvcs", "LocalService") + " -p -s Task" + id,
			"ParentImage": `C:\Windows\System32\services.exe`, "ParentCommandLine": `C:\Windows\system32\services.exe`,
			"CurrentDirectory": `C:\Windows\system32\`, "IntegrityLevel": "Medium", "Company": "Microsoft Corporation",
		})
	case kind < 6:
		return sysmonEvent(11, object{"Image": `C:\Program Files\Vendor\app.exe`, "TargetFilename": file})
	case kind < 8:
		return sysmonEvent(13, object{"Image": image, "EventType": "SetValue", "TargetObject": `HKLM\SOFTWARE\Vendor\Recent\` + id, "Details": file})
	case kind < 9:
		return sysmonEvent(3, object{"Image": `C:\Program Files\Vendor\app.exe`, "DestinationIp": "10.10.10.10", "DestinationPort": pick("443", "445")})
	}
	return sysmonEvent(22, object{"Image": image, "QueryName": "node" + id[:2] + ".corp.range.test"})
}

// openLarge closes the epoch with the test, since until then it holds the process's GC percentage down.
func openLarge(tb testing.TB, s *Store) *Epoch {
	e := must(s.OpenEpoch(tb.Context(), "e1"))(tb)
	tb.Cleanup(func() { check(tb, e.Close(tb.Context())) })
	return e
}

// withCorpus opens an epoch with the whole corpus and ships n Sysmon events,
// of which one in every is a recorded attack.
func withCorpus(tb testing.TB, n, every int) *Epoch {
	tb.Helper()
	s := newStore(tb, inventory.AgentDefend)
	index, attacks, random := installSysmon(tb, s), recordedAttacks(tb), rand.New(rand.NewPCG(3, 4))
	must(s.LoadRules(tb.Context(), Corpus(tb)))(tb)
	e := openLarge(tb, s)
	var docs []search.Doc
	for i := range n {
		fields := routineEvent(random)
		if i%every == 0 {
			fields = maps.Clone(attacks[i/every%len(attacks)])
		}
		now := time.Now().UTC()
		maps.Copy(fields, object{"@timestamp": now, "event.ingested": now, "winlog.record_id": strconv.Itoa(i), "host.name": "ws01"})
		if docs = append(docs, search.Doc{Index: index, Source: with(object{}, fields)}); len(docs) == 2000 || i == n-1 {
			check(tb, s.client.Put(tb.Context(), docs...))
			docs = nil
		}
	}
	return e
}

// searchEachRule has the cluster detect: it runs each stored query on the epoch's
// copies of its indices, in turn, and returns the ids of the alerts.
func searchEachRule(tb testing.TB, e *Epoch) map[string]bool {
	tb.Helper()
	ctx, ids := tb.Context(), map[string]bool{}
	indices := must(e.StoredIndices(ctx))(tb)
	for _, stored := range must(e.store.readEntries(ctx, must(e.store.readManifest(ctx))(tb).Manifest))(tb) {
		if stored.Rule == nil || stored.Rule.Silent {
			continue
		}
		note := func(hits []search.Hit) error {
			for _, hit := range hits {
				ids[digest("alert-", stored.Rule.ID, hit.ID)] = true
			}
			return nil
		}
		for _, query := range stored.Rule.Queries {
			for _, index := range indices {
				if !slices.ContainsFunc(query.Index, func(pattern string) bool { return must(path.Match(pattern, index.Stream))(tb) }) {
					continue
				}
				body := object{"size": 10_000, "_source": false, "sort": "_doc", "query": object{"bool": object{"filter": query.Query}}}
				result := must(e.store.client.Search(ctx, index.Name, body))(tb)
				if check(tb, note(result.Hits)); len(result.Hits) == 10_000 {
					check(tb, e.store.client.Scan(ctx, index.Name, body, note))
				}
			}
		}
	}
	return ids
}

func wantSameAlerts(tb testing.TB, e *Epoch, got []*Alert, want map[string]bool) {
	tb.Helper()
	for _, alert := range got {
		if !want[alert.ID] {
			tb.Fatalf("only the detector raised %q", alert.Title)
		}
	}
	if len(got) != len(want) || len(got) < 100 || len(e.Warnings()) > 0 {
		tb.Fatalf("the detector raised %d alerts, and one search a rule %d. Warnings: %q", len(got), len(want), e.Warnings())
	}
}

func TestDetectorFindsWhatOneSearchARuleFinds(t *testing.T) {
	e := withCorpus(t, 360, 2)
	wantSameAlerts(t, e, must(e.Poll(t.Context()))(t), searchEachRule(t, e))
}

func TestDetectorFindsWhatTheClusterFindsInTheSensorsEvents(t *testing.T) {
	s := newStore(t, inventory.AgentSensor)
	must(s.LoadRules(t.Context(), inventory.Shipped, Corpus(t)))(t)
	e := openLarge(t, s)
	random := rand.New(rand.NewPCG(5, 6))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var docs []object
	for i := range 400 {
		file := pick("/home/clerk1/Downloads/a.sh", "/tmp/É b.tar", "/etc/cron.d/x", "/etc/sudoers", "/home/clerk1/.ssh/authorized_keys", "/etc/passwd")
		doc := process(strconv.Itoa(i), pick("sh", "curl -T", "tar czf", "cat", "chmod +x", "base64 -d", "whoami", "crontab -l", "wget -O")+" "+file+pick("", " | sh", " http://a.test/"))
		if doc["process"].(object)["parent"] = (object{"executable": "/usr/bin/dash", "command_line": "sh " + file}); i%3 == 0 {
			doc["event"].(object)["dataset"], doc["event"].(object)["action"], doc["file"] = "labctl.file", pick("write", "read", "delete"), object{"path": file}
		}
		docs = append(docs, doc)
	}
	send(t, s, "ws01", docs...)
	wantSameAlerts(t, e, must(e.Poll(t.Context()))(t), searchEachRule(t, e))
}

// BenchmarkDetectionPass evaluates the corpus over 100,000 new Sysmon events,
// 1% of them recorded attacks. Either way the events must be read and copied
// into the epoch, so the time for that is given apart.
func BenchmarkDetectionPass(b *testing.B) {
	var copying, pass, baseline measure.Times
	var alerts []*Alert
	var peak float64
	for round := range 3 {
		e := withCorpus(b, 100_000, 100)
		stop := measure.Memory()
		start := time.Now()
		alerts = must(e.Poll(b.Context()))(b)
		check(b, e.backlog.flush(b.Context(), true))
		whole := time.Since(start)
		// Until the benchmark's clean-up, later rounds also hold the rules of earlier ones.
		if used := stop(); round == 0 {
			peak = used
		}
		matching := timeDetector(b, e) // It runs inside the copying.
		copying, pass = append(copying, whole-matching), append(pass, matching)

		start = time.Now()
		want := searchEachRule(b, e)
		baseline = append(baseline, time.Since(start))
		wantSameAlerts(b, e, alerts, want)
	}
	pass.Print("detection pass")
	baseline.Print("baseline: one search a rule")
	copying.Print("copying the events, for either")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(baseline.Median()/pass.Median(), "times-faster")
	b.ReportMetric(float64(len(alerts)), "alerts")
	b.ReportMetric(peak, "MB")
}

func timeDetector(tb testing.TB, e *Epoch) (total time.Duration) {
	d := newDetector(e.detector.rules)
	for original, index := range e.backlog.copies {
		check(tb, e.store.client.Scan(tb.Context(), index, nil, func(hits []search.Hit) error {
			for _, hit := range hits {
				r := record{event: &Event{ID: hit.ID}, doc: must(source.Parse(hit.Source))(tb), index: original}
				start := time.Now()
				d.examine(r)
				total += time.Since(start)
			}
			return nil
		}))
	}
	start := time.Now()
	d.detect()
	return total + time.Since(start)
}
