package detect

import (
	"slices"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/guest/probe"
	"labctl.invalid/labctl.git/internal/telemetry/source"
	"labctl.invalid/labctl.git/inventory"
)

func TestVendorEventsEnterOneEpochOnce(t *testing.T) {
	for _, vendor := range Vendors {
		t.Run(vendor.Name, func(t *testing.T) {
			s := newStore(t, vendor.Agent)
			index := vendor.Install(t, s)
			queued, word := DownloadedScript(1, "ws01", "queued"), probe.New()
			queued.Time, queued.Arrived = time.Now().Add(-time.Hour), time.Now().Add(-time.Hour)
			check := Launch{Record: 2, Time: time.Now(), Host: "WS01.corp.range.test", User: "SYSTEM", Command: "cmd /c rem " + word}
			vendor.Ship(t, s, index, queued, check)

			e := openEpoch(t, s)
			queued.Arrived = time.Time{} // The reverted agent sends it again.
			recounted := DownloadedScript(1, "WS01", "Clerk1")
			vendor.Ship(t, s, index, queued, recounted, recounted,
				DownloadedScript(1, "Eng01.CORP.range.test", "engineer1"),
				DownloadedScript(3, "ws01.other.test", "outsider"),
				DownloadedScript(4, "dc01", "LabCtl"))
			var got []string
			for _, alert := range must(e.Poll(t.Context()))(t) {
				got = append(got, alert.Host+" "+alert.User)
			}
			if slices.Sort(got); !slices.Equal(got, []string{"eng01 engineer1", "ws01 clerk1"}) || len(e.Warnings()) > 0 {
				t.Errorf("alerts for %q, warnings %q", got, e.Warnings())
			}
			vendor.Ship(t, s, index, recounted)
			if again := poll(t, e); len(again) > 0 || count(t, e, Events) != 2 {
				t.Errorf("a repeat raised %q, and %d events are stored", again, count(t, e, Events))
			}
		})
	}
}

func TestVendorsShareOneView(t *testing.T) {
	launch := DownloadedScript(1, "ws01", "Clerk1")
	launch.Command += " https://Files.Example:8443/a"
	for _, vendor := range Vendors {
		agent := source.Of(&inventory.Range{SIEM: inventory.SIEM{Agent: vendor.Agent}})[0]
		got := agent.Read(must(source.Parse([]byte(lines(vendor.Process(t, launch)))))(t))
		want := Event{
			Time: launch.Time.UTC(), Kind: KindProcess, Action: got.Action, Outcome: got.Outcome, Host: "ws01", User: "clerk1",
			PID: 4001, ProcessName: "PowerShell.EXE", Executable: launch.Image, CommandLine: launch.Command,
			ParentPID: 900, ParentName: got.ParentName, ParentCommandLine: "explorer.exe", Domain: "files.example",
		}
		if got != want {
			t.Errorf("%s:\n got %+v\nwant %+v", vendor.Name, got, want)
		}
	}
}
