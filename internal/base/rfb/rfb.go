// Package rfb speaks the opening of VNC's protocol (RFC 6143, version 3.8), as
// far as the end of authentication. The viewer's ClientInit comes next.
package rfb

import (
	"crypto/des"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
)

const version = "RFB 003.008\n"

// The security types.
const (
	withoutPassword = 1
	withPassword    = 2
)

// ErrPassword means that the server did not take the password.
var ErrPassword = errors.New("the VNC password was refused")

// dialogue keeps its first error, and does nothing after it.
type dialogue struct {
	conn io.ReadWriter
	err  error
}

func (d *dialogue) say(data ...byte) {
	if d.err == nil {
		_, d.err = d.conn.Write(data)
	}
}

func (d *dialogue) hear(count int) []byte {
	data := make([]byte, count)
	if d.err == nil {
		_, d.err = io.ReadFull(d.conn, data)
	}
	return data
}

func (d *dialogue) need(holds bool, otherwise error) {
	if d.err == nil && !holds {
		d.err = otherwise
	}
}

func (d *dialogue) hearVersion() {
	theirs := string(d.hear(len(version)))
	d.need(theirs == version, fmt.Errorf("got %q, want VNC's version 3.8", theirs))
}

// LogOn plays the viewer, to a server that asks for a password.
func LogOn(server io.ReadWriter, password string) error {
	d := dialogue{conn: server}
	d.hearVersion()
	d.say([]byte(version)...)
	offered := d.hear(int(d.hear(1)[0]))
	d.need(slices.Contains(offered, withPassword), fmt.Errorf("the VNC server offers the security types %v, and no password", offered))
	d.say(withPassword)
	d.say(answer(password, d.hear(16))...)
	d.need(d.hear(4)[3] == 0, ErrPassword)
	return d.err
}

// Admit plays the server. With an empty password it asks the viewer for none.
func Admit(viewer io.ReadWriter, password string) error {
	d, security := dialogue{conn: viewer}, byte(withPassword)
	if password == "" {
		security = withoutPassword
	}
	d.say([]byte(version)...)
	d.hearVersion()
	d.say(1, security)
	d.need(d.hear(1)[0] == security, errors.New("the viewer chose a security type that was not offered"))
	if password != "" {
		challenge := []byte(rand.Text()[:16])
		d.say(challenge...)
		if subtle.ConstantTimeCompare(d.hear(16), answer(password, challenge)) == 0 {
			d.say(0, 0, 0, 1, 0, 0, 0, 0) // failed, and an empty reason
			d.need(false, ErrPassword)
		}
	}
	d.say(0, 0, 0, 0)
	return d.err
}

// answer encrypts a challenge under the password's first eight bytes, each with its bits reversed.
func answer(password string, challenge []byte) []byte {
	key, out := make([]byte, des.BlockSize), make([]byte, len(challenge))
	for i := range copy(key, password) {
		key[i] = bits.Reverse8(key[i])
	}
	cipher, _ := des.NewCipher(key) // The key's size is right.
	for i := 0; i < len(out); i += des.BlockSize {
		cipher.Encrypt(out[i:], challenge[i:])
	}
	return out
}
