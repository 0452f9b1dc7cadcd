package rfb

import (
	"encoding/hex"
	"net"
	"strings"
	"testing"
)

// noVNC 1.7's cipher gave the answer.
func TestTheAnswerIsThatOfAnotherViewer(t *testing.T) {
	got := answer("a&B%9+/`, of which eight bytes count", []byte("0123456789abcdef"))
	if want := "15209e034cb0a051d5be0dac9b0ede7c"; hex.EncodeToString(got) != want {
		t.Errorf("got %x, want %s", got, want)
	}
}

func TestLoggingOn(t *testing.T) {
	for asked, want := range map[string]string{"secret": "", "other": ErrPassword.Error(), "": "no password"} {
		viewer, server := net.Pipe()
		admitted := make(chan error)
		go func() { admitted <- Admit(server, asked) }()
		err := LogOn(viewer, "secret")
		viewer.Close()
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("to a server with the password %q: got %v, want %q", asked, err, want)
		}
		if err := <-admitted; (err == nil) != (want == "") {
			t.Errorf("the server with the password %q says %v", asked, err)
		}
	}
}
