package pve_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/local/node/pve"
	"labctl.invalid/labctl.git/internal/testutil/nodetest"
	"labctl.invalid/labctl.git/internal/testutil/simclock"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// exchange is a line of a recording of Proxmox's own API code: a request and its answer, or else a set-up.
type exchange struct {
	Setup                  string
	Name, As, Method, Path string
	Params                 object
	Status                 int
	Reason, ExitStatus     string
	Body                   any
}

// send makes a recorded request, and returns it with this cluster's answer.
func (a api) send(tb testing.TB, x exchange) exchange {
	tb.Helper()
	target, query := "https://127.0.0.1/api2/json"+x.Path, url.Values{}
	var body io.Reader
	if x.Method == http.MethodGet || x.Method == http.MethodDelete {
		for name, value := range x.Params {
			query.Set(name, fmt.Sprint(value))
		}
	} else {
		body = bytes.NewReader(must(json.Marshal(x.Params)))
	}
	req := must(http.NewRequest(x.Method, target+"?"+query.Encode(), body))
	req.Header.Set("Authorization", "PVEAPIToken="+x.As+"="+nodetest.Secret)
	req.Header.Set("Content-Type", "application/json")
	resp, err := a.RoundTrip(req)
	if err != nil {
		tb.Fatal(err)
	}
	defer resp.Body.Close()
	content := must(io.ReadAll(resp.Body))
	x.Status, x.Reason, x.Body, x.ExitStatus = resp.StatusCode, resp.Status[len("200 "):], nil, ""
	if json.Unmarshal(content, &x.Body) != nil {
		x.Body = string(content)
	}
	if upid := regexp.MustCompile(`UPID:[^"]+`).Find(content); upid != nil && x.Method != http.MethodGet {
		a.AwaitTasks()
		status := a.send(tb, exchange{As: x.As, Method: http.MethodGet, Path: "/nodes/pve1/tasks/" + string(upid) + "/status"})
		x.ExitStatus, _ = status.data()["exitstatus"].(string)
	}
	return x
}

func (x exchange) data() object {
	body, _ := x.Body.(object)
	data, _ := body["data"].(object)
	return data
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// varying matches what differs from run to run, or what the recording hides.
var varying = []*regexp.Regexp{
	regexp.MustCompile(`(UPID:pve1:)(?:[0-9A-F]{8}:){3}`),
	regexp.MustCompile(`("(?:digest|cert|password|ticket)":)"(?:[^"\\]|\\.)*"`),
	regexp.MustCompile(`("vmgenid":"|uuid=)[0-9a-f-]{36}`),
	regexp.MustCompile(`(creation-qemu=)[^,]+`),
	regexp.MustCompile(`(ctime=|"snaptime":)\d+`),
	regexp.MustCompile(`("efidisk0":"[^"]*size=)[^,"]+`),
}

// answer returns the parts of an answer that must be the same on every run.
func (x exchange) answer() string {
	body := string(must(json.Marshal(x.Body)))
	for _, pattern := range varying {
		body = pattern.ReplaceAllString(body, "$1…")
	}
	return fmt.Sprintf("%d %s, task %q, body %s", x.Status, x.Reason, x.ExitStatus, body)
}

// recordedSite is the cluster that a recording's first two lines describe.
func recordedSite(t *testing.T, version int) api {
	agent := map[int]string{8: "VM.Monitor", 9: "VM.GuestAgent.Unrestricted"}[version]
	a := api{Cluster: nodetest.Start(t, nodetest.Options{Config: pve.Config{
		Version: version, Pools: []string{"labctl"},
		Nodes: []pve.Node{{Name: "pve1", Bridges: []pve.Bridge{{Name: "vmbr0", VLANAware: true}, {Name: "vmbr1"}}}},
		Storages: []pve.Storage{
			{Name: "local", Content: []string{"iso", "vztmpl", "backup", "import"}}, {Name: "disks", Content: []string{"images"}},
		},
		OtherTokens: map[string]map[string][]string{
			"admin@pve!all":    nil,
			"console@pve!view": {"/pool/labctl": {"VM.Console"}},
			"labctl@pve!range": {
				"/": {"Sys.Audit", "VM.Audit"},
				"/pool/labctl": strings.Fields(agent + ` Pool.Audit VM.Allocate VM.Audit VM.Clone VM.PowerMgmt VM.Snapshot VM.Config.CDROM
					VM.Config.CPU VM.Config.Cloudinit VM.Config.Disk VM.Config.HWType VM.Config.Memory VM.Config.Network VM.Config.Options`),
				"/storage/disks":                {"Datastore.AllocateSpace", "Datastore.Audit"},
				"/storage/local":                {"Datastore.AllocateTemplate", "Datastore.Audit"},
				"/sdn/zones/localnetwork/vmbr0": {"SDN.Use"},
				"/sdn/zones/localnetwork/vmbr1": {"SDN.Use"},
			},
		},
	}})}
	a.Client = a.Cluster.Client()
	a.SkipSchemas() // The recordings hold bad requests too.
	a.store("import", "debian.qcow2")
	return a
}

// rootActions holds what root does between requests, by the recordings' words for it.
var rootActions = map[string]func(a api, words []string){
	`One node, pve1, .*|labctl@pve!range has the grants .*`: func(api, []string) {}, // see recordedSite
	`root sets (\w+) to (\w+) on (?:the template|VM) (\d+)\.`: func(a api, w []string) {
		a.SetConfig(must(strconv.Atoi(w[3])), w[1], w[2])
	},
	`root unlocks VM (\d+)\.`:       func(a api, w []string) { a.SetLock(must(strconv.Atoi(w[1])), "") },
	`root (start|stop)s VM (\d+)\.`: func(a api, w []string) { a.Do("POST "+w[2]+"/status/"+w[1], nil) },
	`root makes VM (\d+) outside the pool: stopped, with only name (\w+) and memory (\d+)\.`: func(a api, w []string) {
		a.AddVM(pve.VM{ID: must(strconv.Atoi(w[1])), Config: map[string]string{"name": w[2], "memory": w[3]}})
	},
	`root sets the datacenter's user-tag-access to user-allow=(\w+)\.`: func(a api, w []string) { a.SetTags(pve.TagPolicy{Allow: w[1]}) },
	`root removes the datacenter's user-tag-access\.`:                  func(a api, _ []string) { a.SetTags(pve.TagPolicy{}) },
}

func (a api) actAsRoot(t *testing.T, setup string) {
	for pattern, act := range rootActions {
		if words := regexp.MustCompile("^(?:" + pattern + ")$").FindStringSubmatch(setup); words != nil {
			act(a, words)
			return
		}
	}
	t.Fatalf("cannot act out the set-up %q", setup)
}

func TestEveryRecordedExchangeGetsProxmoxsAnswer(t *testing.T) {
	for _, version := range []int{8, 9} {
		recording := must(os.ReadFile(testenv.Shared(t, "proxmox", "recorded", fmt.Sprintf("pve%d.jsonl", version))))
		simclock.Test(t, func(t *testing.T) {
			a, digests, requests := recordedSite(t, version), map[string]any{}, 0
			for line := range bytes.Lines(recording) {
				var want exchange
				if err := json.Unmarshal(line, &want); err != nil {
					t.Fatal(err)
				}
				if want.Setup != "" {
					a.actAsRoot(t, want.Setup)
					continue
				}
				vm := path.Dir(want.Path)
				if want.Params["digest"] == "<digest>" {
					want.Params["digest"] = digests[vm]
				}
				got := a.send(t, want)
				if requests++; got.answer() != want.answer() {
					t.Errorf("PVE %d, %s:\n got %s\nwant %s", version, want.Name, got.answer(), want.answer())
				}
				if want.Method == http.MethodGet && path.Base(want.Path) == "config" {
					digests[vm] = got.data()["digest"]
				}
			}
			if t.Logf("PVE %d: %d requests", version, requests); requests == 0 {
				t.Error("the recording is empty")
			}
		})
	}
}
