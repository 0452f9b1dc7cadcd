package enroll

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"labctl.invalid/labctl.git/inventory"
)

func handshake(ctx context.Context, address netip.AddrPort, trust *tls.Config) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	conn, err := (&tls.Dialer{Config: trust}).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return err
	}
	_ = conn.Close() // Nothing was sent.
	return nil
}

// WithPin makes err a [*Fixable] if it is about the certificate of the server
// that the range file describes under key. Pinning mends any such fault, also
// that of Wazuh's stock certificate, which names only localhost.
func WithPin(err error, key string, server inventory.Server) error {
	failure, refused := errors.AsType[*tls.CertificateVerificationError](err)
	address, badURL := url.Parse(server.URL)
	if !refused || badURL != nil {
		return err
	}
	fingerprint := strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(failure.UnverifiedCertificates[0].Raw)), " ", ":")
	return &Fixable{err, fmt.Sprintf("on the server run: openssl s_client -connect localhost:%s </dev/null | openssl x509 -noout -fingerprint -sha256; "+
		"if it prints the same, give %s this setting: tls: {fingerprint: %q}", cmp.Or(address.Port(), "443"), key, fingerprint)}
}
