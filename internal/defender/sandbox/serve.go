package sandbox

import (
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
)

// maxConnections bounds those to one port, so that an agent cannot use up the controller's descriptors.
const maxConnections = 128

// serve answers on a port of the sandbox until the server is closed.
func serve(listener net.Listener, handler http.Handler) *http.Server {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 64 << 10}
	go func() { _ = server.Serve(netutil.LimitListener(listener, maxConnections)) }() // It returns when the server is closed.
	return server
}
