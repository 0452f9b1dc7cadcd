package gateway_test

import (
	"encoding/json"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/testutil/gatewaytest"
	"labctl.invalid/labctl.git/inventory"
)

func withWindowsOnEng01(c *gateway.Config) { c.Inventory.Host("eng01").OS = inventory.Windows11 }

func TestTheIntentHoldsOneSpellingOfATarget(t *testing.T) {
	e := gatewaytest.New(t, withWindowsOnEng01)
	session := e.Admit(gateway.Grant{Principal: "ana"})
	for i, c := range [][3]string{
		{"end_process", `{"host_id": "WS01.corp.range.test", "pid": 1234}`, `{"host_id":"ws01","pid":1234,"process":"ws01:1234"}`},
		{"end_process", `{"process": "10.10.20.11:007"}`, `{"host_id":"ws01","pid":7,"process":"ws01:7"}`},
		{"quarantine_file", `{"host_id": "ws01", "path": "/home//x/../A b:$(c)'"}`, `{"file":"ws01:/home/A b:$(c)'","host_id":"ws01","path":"/home/A b:$(c)'"}`},
		{"quarantine_file", `{"file": "eng01:c:/Users/../A.ps1"}`, `{"file":"eng01:C:\\A.ps1","host_id":"eng01","path":"C:\\A.ps1"}`},
		{"block_address", `{"address": " ::ffff:10.10.20.11"}`, `{"address":"10.10.20.11"}`},
		{"block_address", `{"address": "10.10.10.1"}`, `{"address":"10.10.10.1"}`},
		{"disable_user", `{"user_id": "CORP\\Clerk1"}`, `{"user_id":"clerk1"}`},
	} {
		if _, err := session.CallJSON(c[0], []byte(c[1])); err != nil {
			t.Fatalf("%s: %v", c[1], err)
		}
		if got, _ := json.Marshal(e.Records(t, "intent")[i].Intent.Params); string(got) != c[2] {
			t.Errorf("%s: recorded %s, want %s", c[1], got, c[2])
		}
	}
}

func TestBadTargetsReachNoGuest(t *testing.T) {
	e := gatewaytest.New(t, withWindowsOnEng01)
	session := e.Admit(gateway.Grant{Principal: "ana"})
	for _, c := range [][3]string{
		{"end_process", `{"host_id": "ws01"}`, "host_id and pid required"},
		{"end_process", `{"host_id": "ws01", "pid": 0}`, "pid: got"},
		{"end_process", `{"host_id": "ws01", "pid": -1}`, "pid: got"},
		{"end_process", `{"host_id": "ws01", "pid": 4294967297}`, "pid: got"},
		{"end_process", `{"host_id": "ws01", "pid": "1; id"}`, "want integer"},
		{"end_process", `{"host_id": "ws02", "pid": 5}`, "not a host"},
		{"end_process", `{"process": "ws01:5", "pid": 6}`, "give either"},
		{"quarantine_file", `{"host_id": "ws01", "path": "notes.txt"}`, "full path"},
		{"quarantine_file", `{"host_id": "ws01", "path": "/a\nb"}`, "full path"},
		{"quarantine_file", `{"host_id": "ws01", "path": "/` + strings.Repeat("a", 5000) + `"}`, "full path"},
		{"quarantine_file", `{"host_id": "eng01", "path": "\\\\dc01\\public\\a"}`, "full path"},
		{"quarantine_file", `{"host_id": "eng01", "path": "C:\\Users\\*"}`, "full path"},
		{"block_address", `{"address": "10.10.20.0/24"}`, "one IPv4 address"},
		{"block_address", `{"address": "127.0.0.1"}`, "none of this range's networks"},
		{"block_address", `{"address": "10.10.20.1"}`, "the router's own"},
	} {
		if _, err := session.CallJSON(c[0], []byte(c[1])); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.80s: got %v, want %s", c[1], err, c[2])
		}
	}
	if done := e.Range.Actions(); len(done) > 0 || e.Fault() != nil {
		t.Errorf("the range saw %q, and the fault is %v", done, e.Fault())
	}
}
