package broker

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"
	"unicode"
)

// The families of API that the broker speaks. It does not translate between them.
const (
	OpenAI    = "openai"
	Anthropic = "anthropic"
)

// Provider is where one model is served.
type Provider struct {
	Model string
	// API is the family that labctl's own requests use. An agent may use either.
	API string
	// Pause is the first wait before a failed request is sent again.
	Pause time.Duration

	base *url.URL
	key  string
}

// NewProvider checks a provider's address. An empty api is guessed from the
// host and the model's name. Its errors do not repeat the address, which may hold a secret.
func NewProvider(address, api, model, key string) (Provider, error) {
	base, err := url.Parse(address)
	key = strings.TrimSpace(key)
	switch {
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		return Provider{}, errors.New("--model-url: want a URL such as http://127.0.0.1:8080/v1")
	case base.User != nil || base.RawQuery != "" || base.Fragment != "":
		return Provider{}, errors.New("--model-url: leave out the user, the password and the query; the key goes in LABCTL_MODEL_KEY")
	case key != "" && base.Scheme == "http" && !loopback(base.Hostname()):
		return Provider{}, fmt.Errorf("--model-url: %s is not on loopback, so LABCTL_MODEL_KEY needs https", base.Host)
	case strings.ContainsFunc(key, unicode.IsControl):
		return Provider{}, errors.New("LABCTL_MODEL_KEY holds a line break or another control character")
	case api == "" && (base.Hostname() == "api.anthropic.com" || strings.HasPrefix(model, "claude")):
		api = Anthropic
	case api == "":
		api = OpenAI
	case api != OpenAI && api != Anthropic:
		return Provider{}, fmt.Errorf("--model-api: got %q, want %s or %s", api, OpenAI, Anthropic)
	}
	base.Path = strings.TrimRight(base.Path, "/")
	return Provider{Model: model, API: api, Pause: time.Second, base: base, key: key}, nil
}

func loopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

// endpoint takes the address as either family's clients do: OpenAI's with the version, and Anthropic's without.
func (p Provider) endpoint(d *dialect) string {
	if p.base.Path == "" || d.api == Anthropic && !strings.HasSuffix(p.base.Path, "/v1") {
		return p.base.JoinPath("v1", d.path).String()
	}
	return p.base.JoinPath(d.path).String()
}
