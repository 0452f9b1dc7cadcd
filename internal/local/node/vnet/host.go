package vnet

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/link/ethernet"
	"gvisor.dev/gvisor/pkg/tcpip/network/arp"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/icmp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
)

const (
	hostNIC = 1
	mtu     = 1500
)

// Host is a TCP/IP stack with one address on one segment. It routes nothing.
type Host struct {
	address netip.Prefix
	stack   *stack.Stack
	link    *channel.Endpoint
	port    *Port
	cancel  context.CancelFunc
}

// NewHost puts an IPv4 address on a segment. Its MAC follows from the address,
// so guests that resume from snapshots still know it.
func NewHost(s *Switch, segment Segment, address netip.Prefix) (*Host, error) {
	ip := address.Addr().As4()
	h := &Host{
		address: address,
		link:    channel.New(queueLength, mtu+minFrame, tcpip.LinkAddress(slices.Concat([]byte{0x02, 0x00}, ip[:]))),
		stack: stack.New(stack.Options{
			NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol, arp.NewProtocol},
			TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, icmp.NewProtocol4},
		}),
	}
	if err := h.configure(tcpip.AddressWithPrefix{Address: tcpip.AddrFrom4(ip), PrefixLen: address.Bits()}); err != nil {
		h.stack.Destroy()
		return nil, fmt.Errorf("setting up the address %s: %s", address, err)
	}
	var ctx context.Context
	ctx, h.cancel = context.WithCancel(context.Background())
	h.port = s.newPort(segment, nil)
	go h.receive()
	go h.transmit(ctx)
	return h, nil
}

func (h *Host) configure(address tcpip.AddressWithPrefix) tcpip.Error {
	if err := h.stack.CreateNIC(hostNIC, ethernet.New(h.link)); err != nil {
		return err
	}
	h.stack.SetRouteTable([]tcpip.Route{{Destination: address.Subnet(), NIC: hostNIC}})
	// Ask often, to reach a guest the moment it is up, and doubt an answer
	// soon, since a VM that is made again has its old address and a new MAC.
	neighbours := stack.DefaultNUDConfigurations()
	neighbours.RetransmitTimer, neighbours.MaxMulticastProbes, neighbours.MaxUnicastProbes = 250*time.Millisecond, 20, 8
	neighbours.BaseReachableTime, neighbours.DelayFirstProbeTime = 5*time.Second, time.Second
	if err := h.stack.SetNUDConfigurations(hostNIC, ipv4.ProtocolNumber, neighbours); err != nil {
		return err
	}
	return h.stack.AddProtocolAddress(hostNIC, tcpip.ProtocolAddress{Protocol: ipv4.ProtocolNumber, AddressWithPrefix: address}, stack.AddressProperties{})
}

func (h *Host) receive() {
	for frame := range h.port.queue {
		packet := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(frame)})
		h.link.InjectInbound(0, packet)
		packet.DecRef()
	}
}

func (h *Host) transmit(ctx context.Context) {
	for packet := h.link.ReadContext(ctx); packet != nil; packet = h.link.ReadContext(ctx) {
		h.port.forward(slices.Concat(packet.AsSlices()...))
		packet.DecRef()
	}
}

// Close takes the host off the switch and ends its connections.
func (h *Host) Close() {
	h.cancel()
	h.port.close()
	h.stack.Destroy()
}

func fullAddress(address netip.Addr, port uint16) tcpip.FullAddress {
	return tcpip.FullAddress{NIC: hostNIC, Addr: tcpip.AddrFrom4(address.As4()), Port: port}
}

// Listen accepts TCP connections to a port of the host's address.
func (h *Host) Listen(port uint16) (net.Listener, error) {
	listener, err := gonet.ListenTCP(h.stack, fullAddress(h.address.Addr(), port), ipv4.ProtocolNumber)
	if err != nil {
		return nil, err
	}
	return listener, nil
}

// Dial opens a TCP connection to another address in the host's subnet.
func (h *Host) Dial(ctx context.Context, to netip.AddrPort) (*gonet.TCPConn, error) {
	if !h.address.Contains(to.Addr()) || to.Addr() == h.address.Addr() {
		return nil, fmt.Errorf("%s is not a guest's address in %s", to.Addr(), h.address.Masked())
	}
	return gonet.DialContextTCP(ctx, h.stack, fullAddress(to.Addr(), to.Port()), ipv4.ProtocolNumber)
}
