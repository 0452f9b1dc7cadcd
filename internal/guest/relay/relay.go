// Package relay carries guests' web requests to the sites that a range may use during set-up.
//
// A guest believes that it talks to the site. The relay learns which from the Host
// header or the TLS greeting, and passes TLS on unopened.
package relay

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"

	"labctl.invalid/labctl.git/internal/base/progress"
	"labctl.invalid/labctl.git/inventory"
)

const (
	timeout = 30 * time.Second
	// tlsHandshake is the first byte of a TLS connection.
	tlsHandshake = 0x16
)

type relay struct {
	sites    []string
	proxyFor func(*url.URL) (*url.URL, error)
	said     sync.Map
}

// Start serves a listener until stop is called, which also ends every connection.
// It goes through the proxy that the environment names, if there is one.
func Start(ctx context.Context, listener net.Listener, sites []string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	r := &relay{sites: sites, proxyFor: httpproxy.FromEnvironment().ProxyFunc()}
	transport := &http.Transport{
		Proxy:       func(request *http.Request) (*url.URL, error) { return r.proxyFor(request.URL) },
		DialContext: r.dial, DisableCompression: true,
	}
	plain := &httputil.ReverseProxy{
		Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(p *httputil.ProxyRequest) { p.SetURL(&url.URL{Scheme: "http", Host: siteOf(p.In.Host)}) },
		ErrorHandler: func(w http.ResponseWriter, request *http.Request, err error) {
			if request.Context().Err() == nil { // Otherwise the guest has hung up.
				r.say(ctx, "%s cannot be reached: %v", request.URL.Host, err)
			}
			http.Error(w, "labctl cannot reach this site", http.StatusBadGateway)
		},
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodConnect || !r.admits(ctx, siteOf(request.Host)) {
			http.Error(w, "setup_internet does not allow this site", http.StatusForbidden)
			return
		}
		plain.ServeHTTP(w, request)
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { conn.Close() })
			go r.serve(ctx, conn, handler)
		}
	}()
	return func() {
		cancel()
		listener.Close()
		transport.CloseIdleConnections()
	}
}

func siteOf(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// say reports each thing once.
func (r *relay) say(ctx context.Context, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if _, said := r.said.LoadOrStore(text, true); !said && ctx.Err() == nil {
		progress.Printf(ctx, "internet: %s", text)
	}
}

func (r *relay) named(site string) bool {
	return slices.ContainsFunc(r.sites, func(allowed string) bool {
		return allowed != inventory.AllSites && strings.HasSuffix("."+site, "."+allowed)
	})
}

func (r *relay) admits(ctx context.Context, site string) bool {
	_, notAddress := netip.ParseAddr(site)
	if r.named(site) || slices.Contains(r.sites, inventory.AllSites) && notAddress != nil && strings.Contains(site, ".") {
		r.say(ctx, "a guest asks for %.100q", site)
		return true
	}
	r.say(ctx, "refused %.100q, which setup_internet does not allow", site)
	return false
}

// dial connects to a proxy or a site. Only a site that the range file names may lie in a private network.
func (r *relay) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: timeout}
	if !r.named(siteOf(address)) && !r.isProxy(address) {
		dialer.Control = func(_, address string, _ syscall.RawConn) error { return checkPublic(address) }
	}
	return dialer.DialContext(ctx, network, address)
}

func (r *relay) isProxy(address string) bool {
	return slices.ContainsFunc([]string{"http", "https"}, func(scheme string) bool {
		proxy, _ := r.proxyFor(&url.URL{Scheme: scheme, Host: "site.invalid"})
		return proxy != nil && addressOf(proxy) == address
	})
}

func addressOf(proxy *url.URL) string {
	if proxy.Port() == "" {
		return net.JoinHostPort(proxy.Hostname(), "80")
	}
	return proxy.Host
}

// carrierGrade is private in all but name.
var carrierGrade = netip.MustParsePrefix("100.64.0.0/10")

func checkPublic(address string) error {
	parsed, err := netip.ParseAddrPort(address)
	if ip := parsed.Addr().Unmap(); err == nil && (!ip.IsGlobalUnicast() || ip.IsPrivate() || carrierGrade.Contains(ip)) {
		return errors.New("its address is not public; name the site under setup_internet to allow that")
	}
	return err
}

func (r *relay) serve(ctx context.Context, conn net.Conn, plain http.Handler) {
	in := bufio.NewReader(conn)
	if first, err := in.Peek(1); err == nil && first[0] != tlsHandshake {
		server := http.Server{Handler: plain, ReadHeaderTimeout: timeout, ErrorLog: log.New(io.Discard, "", 0)}
		_ = server.Serve(&single{piped{conn, in, conn}}) // It returns at once, and goes on serving the connection.
		return
	}
	defer conn.Close()
	var greeting bytes.Buffer
	var site string
	_ = tls.Server(piped{conn, io.TeeReader(in, &greeting), io.Discard}, &tls.Config{ // It ends with the greeting.
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			site = siteOf(hello.ServerName)
			return nil, io.EOF
		},
	}).Handshake()
	if !r.admits(ctx, site) {
		return
	}
	out, err := r.tunnel(ctx, net.JoinHostPort(site, "443"))
	if err != nil {
		r.say(ctx, "%s cannot be reached: %v", site, err)
		return
	}
	defer out.Close()
	go func() {
		_, _ = io.Copy(out, io.MultiReader(&greeting, in))
		out.Close()
	}()
	_, _ = io.Copy(conn, out)
}

// tunnel connects to a site's TLS port.
func (r *relay) tunnel(ctx context.Context, address string) (net.Conn, error) {
	proxy, err := r.proxyFor(&url.URL{Scheme: "https", Host: address})
	if err != nil {
		return nil, errors.New("the proxy in the environment cannot be read") // its text may hold a password
	}
	if proxy == nil {
		return r.dial(ctx, "tcp", address)
	}
	conn, err := r.dial(ctx, "tcp", addressOf(proxy))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if password, _ := proxy.User.Password(); proxy.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reply, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // The body is the tunnel.
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy answers %s", reply.Status)
	}
	return conn, err
}

// piped is a connection that reads and writes elsewhere.
type piped struct {
	net.Conn
	in  io.Reader
	out io.Writer
}

func (p piped) Read(data []byte) (int, error)  { return p.in.Read(data) }
func (p piped) Write(data []byte) (int, error) { return p.out.Write(data) }

// single is a listener with one connection.
type single struct{ conn net.Conn }

func (s *single) Accept() (conn net.Conn, err error) {
	if conn, s.conn = s.conn, nil; conn == nil {
		return nil, io.EOF
	}
	return conn, nil
}

func (*single) Close() error   { return nil }
func (*single) Addr() net.Addr { return &net.TCPAddr{} }
