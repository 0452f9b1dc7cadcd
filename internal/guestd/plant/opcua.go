package plant

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/gopcua/opcua/id"
	"github.com/gopcua/opcua/server"
	"github.com/gopcua/opcua/ua"
)

// OPCUAPort is OPC UA's.
const OPCUAPort = "4840"

// tagServer has each tag as the node ns=1;s=NAME, in a folder named after the plant. It asks for no account and encrypts nothing.
type tagServer struct {
	*PLC
	server *server.Server
	nodes  []*ua.NodeID
	// clients maps the address that the library sees a connection come from to the client's.
	clients sync.Map
}

// ServeOPCUA serves the plant's tags until ctx ends.
func (p *PLC) ServeOPCUA(ctx context.Context, listener net.Listener) error {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	inner := free.Addr().(*net.TCPAddr)
	s := &tagServer{PLC: p}
	s.server = server.New(server.EndPoint("127.0.0.1", inner.Port), server.ServerName(p.Name), server.SetLogger(anyURL{s}),
		server.EnableSecurity("None", ua.MessageSecurityModeNone), server.EnableAuthMode(ua.UserTokenTypeAnonymous))
	s.addNodes()
	s.server.RegisterHandler(id.WriteRequest_Encoding_DefaultBinary, s.write)
	s.server.RegisterHandler(id.TranslateBrowsePathsToNodeIDsRequest_Encoding_DefaultBinary, s.translate)
	free.Close()
	if err := s.server.Start(ctx); err != nil {
		return fmt.Errorf("serving OPC UA: %w", err)
	}
	defer s.server.Close()
	go s.notify(ctx)
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		go s.admit(conn, inner.String())
	}
}

// admit hands a connection to the library once it has said hello. The library
// waits for that before it accepts another, and stops for good after a reset, so a port scan would end it.
func (s *tagServer) admit(conn net.Conn, inner string) {
	defer conn.Close()
	const header, longest = 8, 8 << 10
	hello := make([]byte, longest)
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute)) // If it is closed, the read says so.
	_, err := io.ReadFull(conn, hello[:header])
	size := binary.LittleEndian.Uint32(hello[4:])
	if err != nil || string(hello[:4]) != "HELF" || size < header || size > longest {
		return
	}
	if _, err := io.ReadFull(conn, hello[header:size]); err != nil || conn.SetReadDeadline(time.Time{}) != nil {
		return
	}
	out, err := net.Dial("tcp", inner)
	if err != nil {
		return
	}
	defer out.Close()
	s.clients.Store(out.LocalAddr().String(), conn.RemoteAddr().String())
	defer s.clients.Delete(out.LocalAddr().String())
	go func() {
		_, _ = io.Copy(out, io.MultiReader(bytes.NewReader(hello[:size]), conn))
		_ = out.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(conn, out)
}

// anyURL lets a client use any name or tunnel for the server. The library offers a session only at the URL that
// it was given, and shows a request beforehand only to its logger, on the goroutine that then answers.
type anyURL struct{ *tagServer }

func (l anyURL) Debug(_ string, args ...any) {
	for _, arg := range args {
		switch request := arg.(type) {
		case *ua.CreateSessionRequest:
			l.server.Endpoints()[0].EndpointURL = request.EndpointURL
		case *ua.GetEndpointsRequest:
			l.server.Endpoints()[0].EndpointURL = request.EndpointURL
		}
	}
}

func (anyURL) Info(string, ...any)  {}
func (anyURL) Warn(string, ...any)  {}
func (anyURL) Error(string, ...any) {}
