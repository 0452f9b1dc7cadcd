package pve

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	maxHeader = 64 << 10
	idleWait  = 5 * time.Minute
)

// Serve answers HTTPS on l in the background until Close, which closes l.
//
// It speaks HTTP/1.1 itself because net/http's server cannot put an error's
// text into the status line, where Proxmox's clients look for it.
func (c *Cluster) Serve(l net.Listener, certificate tls.Certificate) {
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	c.working.Go(func() {
		<-c.ctx.Done()
		l.Close()
	})
	c.working.Go(func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			c.working.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(c.ctx, func() { conn.Close() })()
				c.converse(tls.Server(conn, config))
			})
		}
	})
}

// converse answers one connection's requests until either side gives up.
func (c *Cluster) converse(conn net.Conn) {
	limited := &io.LimitedReader{R: conn}
	in, out := bufio.NewReader(limited), bufio.NewWriter(conn)
	for {
		limited.N = maxHeader
		_ = conn.SetReadDeadline(time.Now().Add(idleWait))
		req, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		limited.N = math.MaxInt64
		_ = conn.SetReadDeadline(time.Time{})
		if strings.EqualFold(req.Header.Get("Expect"), "100-continue") {
			_, _ = io.WriteString(conn, "HTTP/1.1 100 Continue\r\n\r\n")
		}
		resp, err := c.answer(req)
		if err != nil {
			return
		}
		if resp.StatusCode == http.StatusSwitchingProtocols {
			switchProtocols(conn, in, resp)
			return
		}
		_, err = io.CopyN(io.Discard, req.Body, maxBody+1)
		resp.Close = req.Close || !errors.Is(err, io.EOF)
		err = resp.Write(out)
		resp.Body.Close()
		if err != nil || out.Flush() != nil || resp.Close {
			return
		}
	}
}

// NewCertificate returns, as one PEM file, a self-signed certificate for loopback and its key.
func NewCertificate() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "labctl local node"},
		NotBefore:   time.Now().Add(-24 * time.Hour),
		NotAfter:    time.Now().AddDate(20, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), nil
}

// Fingerprint returns a certificate's SHA-256 as Proxmox shows it.
func Fingerprint(certificate tls.Certificate) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(certificate.Certificate[0])), " ", ":")
}
