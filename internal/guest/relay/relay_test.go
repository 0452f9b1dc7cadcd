package relay

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

// throughRelay returns a guest's client. The relay's proxy is the test's, and is every site itself.
func throughRelay(t *testing.T, sites ...string) (get func(url string) string, stop func()) {
	site := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, r.URL.Path) })
	secure := httptest.NewTLSServer(site)
	t.Cleanup(secure.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic YTpi" {
			http.Error(w, "who are you", http.StatusProxyAuthRequired)
			return
		}
		if r.Method != http.MethodConnect {
			site(w, r)
			return
		}
		out, _ := net.Dial("tcp", secure.Listener.Addr().String())
		in, _, _ := http.NewResponseController(w).Hijack()
		defer out.Close()
		defer in.Close()
		fmt.Fprint(in, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(in, out) }()
		_, _ = io.Copy(out, in)
	}))
	t.Cleanup(proxy.Close)
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		t.Setenv(name, "http://a:b@"+proxy.Listener.Addr().String())
	}
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	stop = Start(t.Context(), listener, sites)
	t.Cleanup(stop)
	guest := secure.Client()
	guest.Transport.(*http.Transport).DialContext = func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("tcp", listener.Addr().String())
	}
	guest.Transport.(*http.Transport).TLSClientConfig.InsecureSkipVerify = true // the certificate has few names
	return func(url string) string {
		reply, err := guest.Get(url)
		if err != nil {
			return "no answer"
		}
		defer reply.Body.Close()
		body, _ := io.ReadAll(reply.Body)
		return strings.TrimSpace(string(body))
	}, stop
}

func TestOnlyTheNamedSitesAnswerAndOnlyUntilItStops(t *testing.T) {
	get, stop := throughRelay(t, "mirror.test")
	const refusal = "setup_internet does not allow this site"
	for url, want := range map[string]string{
		"http://mirror.test/a": "mirror.test/a", "https://Files.Mirror.test/b": "Files.Mirror.test/b", "http://mirror.test:8006/": "mirror.test/",
		"http://notmirror.test/": refusal, "http://mirror.test.other.test/": refusal, "https://other.test/": "no answer",
	} {
		if got := get(url); got != want {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
	stop()
	for range 100 { // Open connections end a moment later.
		if get("http://mirror.test/a")+get("https://files.mirror.test/b") == "no answerno answer" {
			return
		}
	}
	t.Error("a site still answers after the relay has stopped")
}

func TestAllMeansPublicNames(t *testing.T) {
	get, _ := throughRelay(t, "all")
	if got := get("https://any.test/"); got != "any.test/" {
		t.Errorf("got %q", got)
	}
	for _, url := range []string{"http://127.0.0.1/", "http://[::1]/", "http://localhost/"} {
		if got := get(url); !strings.Contains(got, "does not allow") {
			t.Errorf("%s: got %q", url, got)
		}
	}

	own := httptest.NewServer(nil)
	defer own.Close()
	direct := &relay{sites: []string{"all"}, proxyFor: func(*url.URL) (*url.URL, error) { return nil, nil }}
	if _, err := direct.dial(t.Context(), "tcp", own.Listener.Addr().String()); err == nil || !strings.Contains(err.Error(), "not public") {
		t.Errorf("dialling the test's own server: %v", err)
	}
	// These are only judged, never dialled.
	for address, public := range map[string]bool{"10.254.0.1:80": false, "169.254.0.9:80": false, "[::ffff:192.168.0.1]:443": false, "100.64.0.1:80": false, "203.0.113.9:80": true} {
		if (checkPublic(address) == nil) != public {
			t.Errorf("%s: want public to be %v", address, public)
		}
	}
}
