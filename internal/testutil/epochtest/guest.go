package epochtest

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/inventory"
)

// guest is a host with an SSH server that checks passwords, forwards
// connections as the range's network would, and notes commands without running them.
type guest struct {
	remote.Machine // the methods that epochs never call
	r              *Range
	host           *inventory.Host
	key            ssh.Signer
	receipts       sync.Map
}

func newGuest(r *Range, host *inventory.Host) *guest {
	_, private, _ := ed25519.GenerateKey(nil) // neither call can fail for Ed25519
	key, _ := ssh.NewSignerFromKey(private)
	return &guest{r: r, host: host, key: key}
}

func (g *guest) Host() *inventory.Host { return g.host }

// Run finds the receipts that steps left, and answers every other command with the host key.
func (g *guest) Run(_ context.Context, cmd remote.Command) (remote.Result, error) {
	if cmd.Args[0] == "test" {
		if _, left := g.receipts.Load(cmd.Args[2]); !left {
			return remote.Result{Status: 1}, nil
		}
	}
	return remote.Result{Stdout: ssh.MarshalAuthorizedKey(g.key.PublicKey())}, g.r.fault("Run")
}

func (g *guest) Put(_ context.Context, path string, _ fs.FileMode, _ io.Reader) error {
	g.r.note(g.host.Name + " put " + path)
	return g.r.fault("Put")
}

// Dial connects to the guest's own SSH server. SSH needs a buffered connection, which net.Pipe is not.
func (g *guest) Dial(context.Context, string) (net.Conn, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return nil, err
	}
	far, err := listener.Accept()
	if err == nil {
		go g.serve(far)
	}
	return near, err
}

func (g *guest) serve(conn net.Conn) {
	defer conn.Close()
	config := &ssh.ServerConfig{PasswordCallback: func(c ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
		return nil, g.r.logOn(g.host.Name, account(c), string(password), conn)
	}}
	config.AddHostKey(g.key)
	server, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for channel := range channels {
		if channel.ChannelType() == "session" {
			go g.session(channel, account(server))
		} else {
			go g.forward(channel)
		}
	}
}

func account(c ssh.ConnMetadata) string { return c.User()[strings.IndexByte(c.User(), '\\')+1:] }

// linuxInput matches what the adversary types on Linux: a step, and the receipt that follows it.
var linuxInput = regexp.MustCompile(`^\{ (.*); \} .* >(\S+)\n$`)

func (g *guest) session(offer ssh.NewChannel, user string) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	if request := <-requests; request == nil || request.Reply(true, nil) != nil {
		return
	}
	stdin, _ := io.ReadAll(channel) // a cut connection ends the session anyway
	line, receipt := string(stdin), ""
	if parts := linuxInput.FindStringSubmatch(line); parts != nil {
		line, receipt = parts[1], parts[2]
	}
	var exit struct{ Status uint32 }
	if err := g.r.execute(g.host, user, line); err != nil {
		_, _ = io.WriteString(channel.Stderr(), err.Error())
		exit.Status = 1
	} else {
		g.receipts.Store(receipt, true)
	}
	if g.r.fault("Status") != nil {
		return
	}
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(exit))
}

// forward carries a connection to another guest's SSH server for as long as the network does.
func (g *guest) forward(offer ssh.NewChannel) {
	var to struct {
		Address  string
		Port     uint32
		From     string
		FromPort uint32
	}
	err := ssh.Unmarshal(offer.ExtraData(), &to)
	address, _ := netip.ParseAddr(to.Address)
	target := g.r.guestAt(address)
	if err != nil || target == nil || !g.r.reaches(g.host, target.host, int(to.Port)) {
		_ = offer.Reject(ssh.ConnectionFailed, "No route to host")
		return
	}
	far, err := target.Dial(context.Background(), "")
	if err != nil {
		return
	}
	defer far.Close()
	near, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer near.Close()
	go ssh.DiscardRequests(requests)
	go func() { _, _ = io.Copy(near, far); near.Close() }()
	_, _ = io.Copy(link{far, func() bool { return g.r.reaches(g.host, target.host, int(to.Port)) }}, near)
}

// link writes while it is up.
type link struct {
	io.Writer
	up func() bool
}

func (l link) Write(p []byte) (int, error) {
	if !l.up() {
		return 0, errors.New("the link is down")
	}
	return l.Writer.Write(p)
}
