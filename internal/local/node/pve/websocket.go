package pve

import (
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/base/splice"
)

// Proxmox has a WebSocket server of its own, which drops a client for things
// that a library would take: a message in fragments, or a frame over maxFrame.
const (
	maxFrame = 128 << 10
	// screenIdle is how long a console lasts with no traffic either way.
	screenIdle = 15 * time.Minute

	finalFrame, maskedFrame                   = 0x80, 0x80
	opText, opBinary, opClose, opPing, opPong = 1, 2, 8, 9, 10
)

// upgrades reports whether a request asks a route for its WebSocket.
func (c *call) upgrades(req *http.Request) bool {
	return strings.HasSuffix(c.Route, "websocket") && req.Header.Get("Upgrade") != ""
}

// upgrade answers with a connection to the call's port, as the response's body.
func (c *call) upgrade(req *http.Request) (*http.Response, error) {
	protocol, version, key := strings.ToLower(req.Header.Get("Upgrade")), req.Header.Get("Sec-WebSocket-Version"), req.Header.Get("Sec-WebSocket-Key")
	switch {
	case protocol != "websocket":
		return c.reply(req, nil, fmt.Errorf("unable to upgrade to protocol '%s'", protocol)), nil
	case version != "13":
		return c.reply(req, nil, fmt.Errorf("unsupported websocket-version '%s'", version)), nil
	case key == "":
		return c.reply(req, nil, errors.New("missing websocket-key")), nil
	}
	ours, theirs := net.Pipe()
	if !c.connectToPort(c.number("port", 0), nil, ours) {
		return nil, errDropped
	}
	accept := sha1.Sum([]byte(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11")) // RFC 6455, section 1.3
	resp := response(req, http.StatusSwitchingProtocols, "Switching Protocols", nil)
	resp.Body, resp.Header = theirs, http.Header{
		"Upgrade": {"websocket"}, "Connection": {"upgrade"}, "Sec-Websocket-Accept": {base64.StdEncoding.EncodeToString(accept[:])},
		"Sec-Websocket-Protocol": req.Header.Values("Sec-WebSocket-Protocol"),
	}
	return resp, nil
}

// switchProtocols gives a client's connection over to an upgraded response. In holds what the client sends.
func switchProtocols(conn net.Conn, in io.Reader, resp *http.Response) {
	var head strings.Builder
	_ = resp.Header.Write(&head)
	fmt.Fprintf(conn, "HTTP/1.1 %s\r\n%s\r\n", resp.Status, &head)
	splice.Join(struct {
		io.Reader
		io.WriteCloser
	}{in, conn}, resp.Body.(io.ReadWriteCloser))
}

// carryFrames joins a viewer's WebSocket to a screen, and closes both in the end.
func carryFrames(viewer, screen net.Conn) {
	f := &frames{Conn: viewer, idle: time.AfterFunc(screenIdle, func() { viewer.Close() })}
	defer f.idle.Stop()
	splice.Join(f, screen)
}

// frames is the server's end of a WebSocket, as a stream of bytes.
type frames struct {
	net.Conn
	idle   *time.Timer
	unread []byte
}

func (f *frames) Write(p []byte) (int, error) { return len(p), f.send(opBinary, p) }

func (f *frames) send(op byte, payload []byte) error {
	f.idle.Reset(screenIdle)
	frame := []byte{finalFrame | op}
	switch size := len(payload); {
	case size < 126:
		frame = append(frame, byte(size))
	case size < 1<<16:
		frame = binary.BigEndian.AppendUint16(append(frame, 126), uint16(size))
	default:
		frame = binary.BigEndian.AppendUint64(append(frame, 127), uint64(size))
	}
	_, err := f.Conn.Write(append(frame, payload...))
	return err
}

func (f *frames) Read(p []byte) (int, error) {
	for len(f.unread) == 0 {
		first, payload, err := f.receive()
		if err != nil {
			return 0, err
		}
		switch first {
		case finalFrame | opText, finalFrame | opBinary:
			f.idle.Reset(screenIdle)
			f.unread = payload
		case finalFrame | opPing:
			_ = f.send(opPong, payload) // The next read fails too.
		case finalFrame | opPong:
		case finalFrame | opClose:
			return 0, io.EOF // Proxmox sends no closing frame back.
		default:
			return 0, errors.New("a frame is a fragment, or has reserved bits or an unknown opcode")
		}
	}
	n := copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

// receive returns a frame's first byte and its payload.
func (f *frames) receive() (first byte, payload []byte, err error) {
	take := func(count uint64) []byte {
		data := make([]byte, count)
		if err == nil && count > 0 {
			_, err = io.ReadFull(f.Conn, data)
		}
		return data
	}
	head := take(2)
	size := uint64(head[1] &^ maskedFrame)
	switch size {
	case 126:
		size = uint64(binary.BigEndian.Uint16(take(2)))
	case 127:
		size = binary.BigEndian.Uint64(take(8))
	}
	if head[1]&maskedFrame == 0 || size > maxFrame {
		return 0, nil, errors.Join(err, errors.New("a frame is unmasked or too large"))
	}
	mask, payload := take(4), take(size)
	for i := range payload {
		payload[i] ^= mask[i%4]
	}
	return head[0], payload, err
}
