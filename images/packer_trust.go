package images

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"time"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/inventory"
)

// authorities returns, as PEM, what Packer must trust to reach a site, or nil.
// Its plugin has no setting for a fingerprint, so the pinned certificate is fetched.
func authorities(ctx context.Context, site inventory.Proxmox) ([]byte, error) {
	switch {
	case site.TLS.Fingerprint != "":
		return pinnedCertificate(ctx, site)
	case site.TLS.CAFile != "":
		return yamlfile.ReadText(site.TLS.CAFile)
	}
	return nil, nil
}

func pinnedCertificate(ctx context.Context, site inventory.Proxmox) ([]byte, error) {
	config, err := site.TLS.Config()
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(site.URL)
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{Config: config, NetDialer: &net.Dialer{Timeout: 30 * time.Second}}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "443")))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	certificate := conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
	if err := certificate.VerifyHostname(address.Hostname()); err != nil {
		return nil, fmt.Errorf("%w; Packer checks the name too, so use one of those in proxmox.url", err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}), nil
}
