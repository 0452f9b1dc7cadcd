// Package vnet is the local node's network, all in user space: a switch with
// VLANs, a TCP/IP stack for the node's own address, and an SSH jump host by
// which the controller comes in. Nothing in it forwards to the host's network.
package vnet

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"

	"labctl.invalid/labctl.git/internal/local/node/firewall"
)

const (
	minFrame = 14
	maxFrame = 64 << 10
	// queueLength is how many frames wait for a busy guest before more are dropped.
	queueLength = 2048
	// maxLearned bounds a segment's address table. Beyond it, frames are flooded.
	maxLearned = 4096
	etherVLAN  = 0x8100
	etherQinQ  = 0x88a8
)

// Segment is one broadcast domain.
type Segment struct {
	Bridge string
	VLAN   int // 0 is untagged
}

// Switch is a learning Ethernet switch with access ports. The zero value is ready.
type Switch struct {
	mu       sync.Mutex
	segments map[Segment]*domain
}

type domain struct {
	ports   []*Port
	learned map[[6]byte]*Port
}

// Port is one NIC's place on the switch.
type Port struct {
	owner *Switch
	queue chan []byte // frames on their way out of the switch

	// The switch's mutex guards these.
	segment Segment
	filter  firewall.Filter
	closed  bool
}

func (s *Switch) newPort(segment Segment, policy *firewall.Policy) *Port {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &Port{owner: s, queue: make(chan []byte, queueLength), filter: firewall.Filter{Policy: policy}}
	s.join(p, segment)
	return p
}

func (s *Switch) join(p *Port, segment Segment) {
	if s.segments == nil {
		s.segments = map[Segment]*domain{}
	}
	if s.segments[segment] == nil {
		s.segments[segment] = &domain{learned: map[[6]byte]*Port{}}
	}
	p.segment = segment
	s.segments[segment].ports = append(s.segments[segment].ports, p)
}

func (s *Switch) leave(p *Port) {
	d := s.segments[p.segment]
	d.ports = slices.DeleteFunc(d.ports, func(other *Port) bool { return other == p })
	clear(d.learned)
	if len(d.ports) == 0 {
		delete(s.segments, p.segment)
	}
}

// Plug makes a port of a connection that carries frames as QEMU's stream
// sockets do, each after its length. The port goes when the other side closes.
func (s *Switch) Plug(conn net.Conn, segment Segment, policy *firewall.Policy) *Port {
	p := s.newPort(segment, policy)
	go p.readFrom(conn)
	go p.writeTo(conn)
	return p
}

// Move puts a port on a segment, under a policy. Once it returns, no frame is
// switched between the port and its old segment, and those that were waiting are dropped.
func (p *Port) Move(segment Segment, policy *firewall.Policy) {
	s := p.owner
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.filter.Policy = policy; p.closed || segment == p.segment {
		return
	}
	s.leave(p)
	s.join(p, segment)
	for range len(p.queue) {
		select {
		case <-p.queue:
		default:
		}
	}
}

func (p *Port) close() {
	p.owner.mu.Lock()
	defer p.owner.mu.Unlock()
	p.owner.leave(p)
	p.closed = true
	close(p.queue)
}

// forward switches a frame that has come in by the port, and keeps it.
func (p *Port) forward(frame []byte) {
	if len(frame) < minFrame {
		return
	}
	if kind := binary.BigEndian.Uint16(frame[12:]); kind == etherVLAN || kind == etherQinQ {
		return // A guest cannot choose its VLAN.
	}
	p.owner.mu.Lock()
	defer p.owner.mu.Unlock()
	if p.closed || !p.filter.Out(frame) {
		return
	}
	d, to, from := p.owner.segments[p.segment], [6]byte(frame), [6]byte(frame[6:])
	if unicast := from[0]&1 == 0; unicast && (len(d.learned) < maxLearned || d.learned[from] != nil) {
		d.learned[from] = p
	}
	targets := d.ports
	if known := d.learned[to]; known != nil {
		targets = []*Port{known}
	}
	for _, target := range targets {
		if target != p && target.filter.In(frame) {
			select {
			case target.queue <- frame:
			default:
			}
		}
	}
}

func (p *Port) readFrom(conn net.Conn) {
	defer conn.Close()
	defer p.close()
	in := bufio.NewReaderSize(conn, maxFrame)
	var header [4]byte
	for {
		_, err := io.ReadFull(in, header[:])
		size := binary.BigEndian.Uint32(header[:])
		if err != nil || size > 2*maxFrame {
			return
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(in, frame); err != nil {
			return
		}
		p.forward(frame)
	}
}

// writeTo sends a burst of frames in one write. A failed write needs no
// handling, as the connection's reader then closes the port.
func (p *Port) writeTo(conn net.Conn) {
	out := bufio.NewWriterSize(conn, maxFrame)
	for frame := range p.queue {
		_, _ = out.Write(binary.BigEndian.AppendUint32(out.AvailableBuffer(), uint32(len(frame))))
		_, _ = out.Write(frame)
		if len(p.queue) == 0 {
			_ = out.Flush()
		}
	}
}
