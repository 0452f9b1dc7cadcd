package console

import "net"

// HideCookies returns a browser's connection, with the consoles' cookies overwritten in what
// it reads. A browser sends a host's cookies to all its ports, a guest's forwarded one too.
func HideCookies(browser *net.TCPConn) net.Conn { return &cookieFilter{Conn: browser, tcp: browser} }

// cookieFilter overwrites what follows a header's name and a cookie's prefix, up
// to that cookie's end. So it holds no byte back, and other protocols pass as they are.
type cookieFilter struct {
	net.Conn
	tcp *net.TCPConn

	header, name int // how much of each has been seen
}

const (
	cookieHeader = "\r\nCookie:"
	cookiePrefix = " labctl-"
)

func (f *cookieFilter) CloseWrite() error { return f.tcp.CloseWrite() }

func (f *cookieFilter) Read(p []byte) (int, error) {
	n, err := f.Conn.Read(p)
	for i, b := range p[:n] {
		switch {
		case b == '\r':
			f.header, f.name = 1, 0
		case f.header < len(cookieHeader):
			f.header = advance(cookieHeader, f.header, b)
		case b == ';':
			f.name = 0
		case f.name < len(cookiePrefix):
			f.name = advance(cookiePrefix, f.name, b)
		case b != '=':
			p[i] = 'x'
		}
	}
	return n, err
}

// advance returns how much of a text has been seen after one more byte.
func advance(text string, seen int, b byte) int {
	if text[seen] == b {
		return seen + 1
	}
	return 0
}
