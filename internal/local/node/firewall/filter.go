package firewall

import (
	"bytes"
	"encoding/binary"
	"net/netip"
)

const (
	ethernetHeader = 14
	etherIPv4      = 0x0800
	etherARP       = 0x0806

	protocolICMP = 1
	protocolTCP  = 6
	protocolUDP  = 17

	dhcpServer, dhcpClient = 67, 68

	// maxFlows bounds each generation of a NIC's connection table.
	maxFlows = 8192
)

// flow is one direction of a connection.
type flow struct {
	protocol byte
	from, to netip.AddrPort
}

// tracked is a flow that may pass a NIC in one direction.
type tracked struct {
	flow
	inbound bool
}

// Filter applies a policy to one NIC's frames and remembers the connections
// that it has let through. The zero value passes everything. It is not safe
// for concurrent use.
type Filter struct {
	// Policy may be replaced. As on Proxmox, open connections outlive that.
	Policy *Policy
	// When recent is full it replaces older, so flows in use stay and idle ones go.
	recent, older map[tracked]bool
}

// Out reports whether a frame from the guest may pass.
func (f *Filter) Out(frame []byte) bool { return f.Policy == nil || f.pass(frame, false) }

// In reports whether a frame for the guest may pass.
func (f *Filter) In(frame []byte) bool { return f.Policy == nil || f.pass(frame, true) }

func (f *Filter) pass(frame []byte, inbound bool) bool {
	p := f.Policy
	if len(frame) < ethernetHeader || !inbound && p.mac != nil && !bytes.Equal(frame[6:12], p.mac) {
		return false
	}
	switch payload := frame[ethernetHeader:]; binary.BigEndian.Uint16(frame[12:]) {
	case etherARP:
		const senderAddress, length = 14, 28
		return len(payload) >= length && (inbound || p.sources.match(netip.AddrFrom4([4]byte(payload[senderAddress:]))))
	case etherIPv4:
		flow, ok := parseFlow(payload)
		return ok && f.passFlow(flow, inbound)
	}
	return false
}

func (f *Filter) passFlow(packet flow, inbound bool) bool {
	p := f.Policy
	chain, dhcp := p.out, [2]uint16{dhcpClient, dhcpServer}
	if inbound {
		chain, dhcp = p.in, [2]uint16{dhcpServer, dhcpClient}
	}
	key := tracked{packet, inbound}
	switch {
	case p.dhcp && packet.protocol == protocolUDP && dhcp == [2]uint16{packet.from.Port(), packet.to.Port()}:
		return true
	case !inbound && !p.sources.match(packet.from.Addr()):
		return false
	case f.recent[key]:
		return true
	case !f.older[key] && !chain.allows(packet):
		return false
	}
	if f.recent == nil || len(f.recent) >= maxFlows {
		f.recent, f.older = map[tracked]bool{}, f.recent
	}
	f.recent[key] = true
	f.recent[tracked{flow{packet.protocol, packet.to, packet.from}, !inbound}] = true
	return true
}

// parseFlow reads an IPv4 packet's addresses and ports. It refuses fragments, whose ports cannot be told.
func parseFlow(packet []byte) (flow, bool) {
	const minHeader, minPayload, fragmentBits = 20, 8, 0x3fff
	if len(packet) < minHeader || packet[0]>>4 != 4 || binary.BigEndian.Uint16(packet[6:])&fragmentBits != 0 {
		return flow{}, false
	}
	header := int(packet[0]&0x0f) * 4
	if header < minHeader || len(packet) < header+minPayload {
		return flow{}, false
	}
	var sport, dport uint16
	switch payload := packet[header:]; packet[9] {
	case protocolTCP, protocolUDP:
		sport, dport = binary.BigEndian.Uint16(payload), binary.BigEndian.Uint16(payload[2:])
	case protocolICMP:
		// An echo's ID acts as the asking side's port, so that only its reply comes back.
		const echoReply, echoRequest = 0, 8
		if id := binary.BigEndian.Uint16(payload[4:]); payload[0] == echoRequest {
			sport = id
		} else if payload[0] == echoReply {
			dport = id
		}
	}
	return flow{
		protocol: packet[9],
		from:     netip.AddrPortFrom(netip.AddrFrom4([4]byte(packet[12:])), sport),
		to:       netip.AddrPortFrom(netip.AddrFrom4([4]byte(packet[16:])), dport),
	}, true
}
