package firewall

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

const ownMAC = "bc:24:11:00:00:01"

func ethernet(kind uint16, payload []byte) []byte {
	mac, _ := net.ParseMAC(ownMAC)
	return slices.Concat(make([]byte, 6), mac, binary.BigEndian.AppendUint16(nil, kind), payload)
}

func packet(protocol byte, from, to string) []byte {
	source, dest := netip.MustParseAddrPort(from), netip.MustParseAddrPort(to)
	header := []byte{0x45, 0, 0, 28, 0, 0, 0x40, 0, 64, protocol, 0, 0}
	ports := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(nil, source.Port()), dest.Port())
	return ethernet(etherIPv4, slices.Concat(header, source.Addr().AsSlice(), dest.Addr().AsSlice(), ports, []byte{0, 7, 0, 0}))
}

func tcp(from, to string) []byte { return packet(protocolTCP, from, to) }

func arp(sender string) []byte {
	return ethernet(etherARP, slices.Concat(make([]byte, 14), netip.MustParseAddr(sender).AsSlice(), make([]byte, 10)))
}

func changed(frame []byte, at int, value byte) []byte {
	frame[at] = value
	return frame
}

// management lets the guest 10.0.0.5 take SSH from 10.0.0.1 and post to its port 9280.
func management(tb testing.TB) *Filter {
	policy, err := Compile(Settings{
		Options: map[string]string{"enable": "1", "policy_out": "DROP", "dhcp": "0"},
		Rules: []map[string]string{
			{"type": "in", "action": "ACCEPT", "enable": "1", "proto": "tcp", "source": "+admins", "dport": "22"},
			{"type": "out", "action": "REJECT", "enable": "1", "proto": "tcp", "dport": "9281"},
			{"type": "out", "action": "ACCEPT", "enable": "1", "proto": "tcp", "dest": "10.0.0.1", "dport": "1514,9280:9282", "iface": "net0"},
			{"type": "out", "action": "ACCEPT", "enable": "1", "proto": "icmp", "dest": "10.0.0.0/30"},
			{"type": "out", "action": "ACCEPT", "enable": "1", "iface": "net1"},
			{"type": "out", "action": "ACCEPT", "enable": "0"},
		},
		IPSets: map[string][]string{"ipfilter-net0": {"10.0.0.5"}, "admins": {"10.0.0.1"}},
	}, 0, ownMAC)
	if err != nil {
		tb.Fatal(err)
	}
	return &Filter{Policy: policy}
}

func TestWhatAGuestMaySend(t *testing.T) {
	allowed := func() []byte { return tcp("10.0.0.5:4000", "10.0.0.1:9280") }
	for name, test := range map[string]struct {
		frame []byte
		want  bool
	}{
		"to the intake":          {allowed(), true},
		"to the end of a span":   {tcp("10.0.0.5:4000", "10.0.0.1:9282"), true},
		"its own ARP":            {arp("10.0.0.5"), true},
		"what a rule rejects":    {tcp("10.0.0.5:4000", "10.0.0.1:9281"), false},
		"to another port":        {tcp("10.0.0.5:4000", "10.0.0.1:8006"), false},
		"to another guest":       {tcp("10.0.0.5:4000", "10.0.0.6:9280"), false},
		"an unasked-for reply":   {tcp("10.0.0.5:22", "10.0.0.1:4000"), false},
		"UDP":                    {packet(protocolUDP, "10.0.0.5:4000", "10.0.0.1:9280"), false},
		"DHCP":                   {packet(protocolUDP, "0.0.0.0:68", "255.255.255.255:67"), false},
		"from another address":   {tcp("10.0.0.6:4000", "10.0.0.1:9280"), false},
		"ARP for another":        {arp("10.0.0.1"), false},
		"from another MAC":       {changed(allowed(), 11, 2), false},
		"a fragment":             {changed(allowed(), 20, 0x20), false},
		"a header past the end":  {changed(allowed(), 14, 0x4f), false},
		"another network's kind": {ethernet(0x86dd, make([]byte, 60)), false},
	} {
		if got := management(t).Out(test.frame); got != test.want {
			t.Errorf("%s: passed: %v, want %v", name, got, test.want)
		}
	}
}

func TestOnlyRepliesComeBack(t *testing.T) {
	f := management(t)
	const request, reply = "2048", "0" // an ICMP type and code, in the place of a source port
	for i, step := range []struct {
		pass  func([]byte) bool
		frame []byte
		want  bool
	}{
		{f.In, tcp("10.0.0.6:4000", "10.0.0.5:22"), false},
		{f.In, tcp("10.0.0.1:4000", "10.0.0.5:22"), true},
		{f.Out, tcp("10.0.0.5:22", "10.0.0.1:4000"), true},
		{f.Out, tcp("10.0.0.5:22", "10.0.0.1:4001"), false},
		{f.Out, packet(protocolICMP, "10.0.0.5:"+request, "10.0.0.1:0"), true},
		{f.In, packet(protocolICMP, "10.0.0.1:"+reply, "10.0.0.5:0"), true},
		{f.In, packet(protocolICMP, "10.0.0.1:"+request, "10.0.0.5:0"), false},
	} {
		if got := step.pass(step.frame); got != step.want {
			t.Errorf("step %d: passed: %v, want %v", i, got, step.want)
		}
	}
}

func TestABusyConnectionOutlivesAFullTable(t *testing.T) {
	f := management(t)
	f.In(tcp("10.0.0.1:1", "10.0.0.5:22"))
	for port := range uint16(3 * maxFlows) {
		f.Out(tcp(netip.AddrPortFrom(netip.MustParseAddr("10.0.0.5"), port).String(), "10.0.0.1:9280"))
		if port%1000 == 0 && !f.Out(tcp("10.0.0.5:22", "10.0.0.1:1")) {
			t.Fatalf("the connection was forgotten after %d others", port)
		}
	}
	if size := len(f.recent) + len(f.older); size > 2*maxFlows+2 {
		t.Errorf("the table has %d entries", size)
	}
}

func TestDefaultsAreProxmoxs(t *testing.T) {
	if policy, _ := Compile(Settings{}, 0, ownMAC); policy != nil {
		t.Error("a firewall that is not enabled filters")
	}
	policy, _ := Compile(Settings{Options: map[string]string{"enable": "1"}}, 0, ownMAC)
	f := Filter{Policy: policy}
	if !f.Out(tcp("10.9.9.9:1", "10.0.0.1:2")) || f.In(tcp("10.0.0.1:3", "10.0.0.5:4")) || !f.In(packet(protocolUDP, "10.0.0.1:67", "10.0.0.5:68")) {
		t.Error("want everything out, and only DHCP in")
	}
	f.Policy, _ = Compile(Settings{Options: map[string]string{"enable": "1", "ipfilter": "1"}}, 0, ownMAC)
	if f.Out(tcp("10.9.9.9:1", "10.0.0.1:2")) {
		t.Error("ipfilter without a set lets an address through")
	}
}

func TestRulesThatCannotBeEnforcedAreRefused(t *testing.T) {
	for field, want := range map[string]string{
		"type=group": "unknown rule type", "action=LOG": "unknown action", "macro=SSH": "no macros",
		"dest=example": "invalid IP address", "dport=9:1": "invalid port", "dport=65536": "invalid port",
	} {
		rule := map[string]string{"type": "in", "action": "DROP", "proto": "tcp"}
		name, value, _ := strings.Cut(field, "=")
		rule[name] = value
		if err := (Settings{Rules: []map[string]string{rule}}).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", field, err, want)
		}
	}
}

func FuzzNoFrameLeavesForAnotherGuest(f *testing.F) {
	f.Add(tcp("10.0.0.5:4000", "10.0.0.1:9280"))
	f.Add(arp("10.0.0.5")[:20])
	f.Fuzz(func(t *testing.T, frame []byte) {
		if management(t).Out(frame) && frame[13] == 0 && frame[33] > 3 {
			t.Errorf("%x passed", frame)
		}
	})
}
