package vnet

import (
	"context"
	"crypto/ed25519"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

func frame(to, from byte, kind uint16) []byte {
	return binary.BigEndian.AppendUint16([]byte{to & 1, 0, 0, 0, 0, to, 0, 0, 0, 0, 0, from}, kind)
}

const broadcast = 0xff

// receivers forwards a frame and returns the indexes of the ports that got it.
func receivers(ports []*Port, from int, frame []byte) []int {
	ports[from].forward(frame)
	var got []int
	for i, port := range ports {
		if len(port.queue) > 0 {
			<-port.queue
			got = append(got, i)
		}
	}
	return got
}

func TestFramesStayOnTheirSegment(t *testing.T) {
	var s Switch
	office, quarantine := Segment{"vmbr0", 10}, Segment{"vmbr0", 99}
	var ports []*Port
	for _, segment := range []Segment{office, office, office, quarantine, {"vmbr1", 10}} {
		ports = append(ports, s.newPort(segment, nil))
	}
	expect := func(what string, from int, frame []byte, want ...int) {
		t.Helper()
		if got := receivers(ports, from, frame); !slices.Equal(got, want) {
			t.Errorf("%s reached the ports %v, want %v", what, got, want)
		}
	}
	expect("a broadcast", 0, frame(broadcast, 2, 0x0800), 1, 2)
	expect("a reply", 1, frame(2, 4, 0x0800), 0)
	expect("a tagged frame", 0, frame(broadcast, 2, etherVLAN))
	expect("a runt", 0, []byte{1, 2, 3})

	ports[1].forward(frame(2, 4, 0x0800)) // still waiting when its port moves
	ports[0].Move(quarantine, nil)
	expect("a frame for the moved port", 1, frame(2, 4, 0x0800), 2)
	expect("the moved port's broadcast", 0, frame(broadcast, 2, 0x0800), 3)
}

func TestAStalledGuestHoldsNobodyUp(t *testing.T) {
	var s Switch
	sender, ours := net.Pipe()
	stalled, theirs := net.Pipe()
	defer sender.Close()
	defer stalled.Close()
	s.Plug(ours, Segment{}, nil)
	s.Plug(theirs, Segment{}, nil)
	wire := append([]byte{0, 0, 0, minFrame}, frame(broadcast, 2, 0x0800)...)
	for range 4 * queueLength {
		if _, err := sender.Write(wire); err != nil {
			t.Fatal(err)
		}
	}
	got := make([]byte, len(wire))
	if _, err := io.ReadFull(stalled, got); err != nil || !slices.Equal(got, wire) {
		t.Errorf("got %x, %v, want %x", got, err, wire)
	}
}

func newHost(tb testing.TB, s *Switch, address string) *Host {
	host, err := NewHost(s, Segment{}, netip.MustParsePrefix(address))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(host.Close)
	return host
}

func newKey(tb testing.TB) ssh.Signer {
	_, private, _ := ed25519.GenerateKey(nil)
	key, err := ssh.NewSignerFromKey(private)
	if err != nil {
		tb.Fatal(err)
	}
	return key
}

// jumpToEcho returns a way to log on to a jump host that has an echo server at 10.254.0.10:7.
func jumpToEcho(tb testing.TB) (logOn func(user string, key ssh.Signer) (*ssh.Client, error), key ssh.Signer) {
	var s Switch
	echo, err := newHost(tb, &s, "10.254.0.10/22").Listen(7)
	if err != nil {
		tb.Fatal(err)
	}
	go func() {
		for conn, err := echo.Accept(); err == nil; conn, err = echo.Accept() {
			_, _ = io.Copy(conn, conn)
			conn.Close()
		}
	}()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	key = newKey(tb)
	jump := Jump{Host: newHost(tb, &s, "10.254.0.1/22"), HostKey: newKey(tb), User: "labctl", UserKey: key.PublicKey()}
	ctx, cancel := context.WithCancel(context.Background())
	tb.Cleanup(cancel)
	go jump.Serve(ctx, listener)
	return func(user string, key ssh.Signer) (*ssh.Client, error) {
		return ssh.Dial("tcp", listener.Addr().String(), &ssh.ClientConfig{
			User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: ssh.FixedHostKey(jump.HostKey.PublicKey()),
		})
	}, key
}

func echoThrough(tb testing.TB, client *ssh.Client, text string) {
	conn, err := client.Dial("tcp", "10.254.0.10:7")
	if err != nil {
		tb.Fatal(err)
	}
	defer conn.Close()
	go func() {
		_, _ = io.WriteString(conn, text)
		_ = conn.(ssh.Channel).CloseWrite()
	}()
	if got, err := io.ReadAll(conn); err != nil || string(got) != text {
		tb.Errorf("got %d bytes back, %v, want %d", len(got), err, len(text))
	}
}

func TestTheJumpHostReachesGuestsAndNothingElse(t *testing.T) {
	logOn, key := jumpToEcho(t)
	if _, err := logOn("labctl", newKey(t)); err == nil {
		t.Error("an unknown key logged on")
	}
	if _, err := logOn("root", key); err == nil {
		t.Error("an unknown user logged on")
	}
	client, err := logOn("labctl", key)
	if err != nil {
		t.Fatal(err)
	}
	echoThrough(t, client, strings.Repeat("0123456789", 100_000))

	_, ownPort, _ := net.SplitHostPort(client.RemoteAddr().String())
	for address, want := range map[string]string{
		"127.0.0.1:" + ownPort: "not a guest's address",
		"localhost:" + ownPort: "only forwards connections to IP addresses",
		"10.254.0.1:7":         "not a guest's address",
		"10.254.0.10:8":        "refused",
	} {
		if _, err := client.Dial("tcp", address); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("dialling %s: got %v, want %q", address, err, want)
		}
	}
	if _, err := client.NewSession(); err == nil {
		t.Error("the jump host opened a session")
	}
}

func BenchmarkJumpThroughput(b *testing.B) {
	logOn, key := jumpToEcho(b)
	client, err := logOn("labctl", key)
	if err != nil {
		b.Fatal(err)
	}
	text := strings.Repeat("x", 8<<20)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		echoThrough(b, client, text)
	}
}
