// Package search is a client for Elasticsearch and OpenSearch.
//
// It uses go-elasticsearch's request types and transport, and only the part of
// the API that both products share. An answer that covers only some shards is
// an error, never a shorter result.
package search

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v8/esapi"

	"labctl.invalid/labctl.git/inventory"
)

// Object is a JSON object in a request.
type Object = map[string]any

// Client talks to one cluster. Concurrent calls are safe.
type Client struct {
	url       string
	transport esapi.Transport
}

// New returns a client for the server. It sends nothing yet.
func New(server inventory.Server) (*Client, error) {
	transport, err := NewTransport(server)
	if err != nil {
		return nil, fmt.Errorf("search cluster: %w", err)
	}
	return &Client{url: transport.URLs()[0].Redacted(), transport: transport}, nil
}

// NewTransport returns a transport that adds the server's address and
// credentials to each request, and verifies its certificate.
func NewTransport(server inventory.Server) (*elastictransport.Client, error) {
	address, err := url.Parse(server.URL)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, errors.New("want a URL such as https://search.example:9200")
	}
	address.Path = strings.TrimRight(address.Path, "/")
	password, errPassword := server.Password.Read()
	key, errKey := server.APIKey.Read()
	trust, errTrust := server.TLS.Config()
	if err := errors.Join(errPassword, errKey, errTrust); err != nil {
		return nil, err
	}
	options := []elastictransport.Option{
		elastictransport.WithURLs(address),
		elastictransport.WithDisableRetry(),
		elastictransport.WithTransport(&http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			DialContext:           (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSClientConfig:       trust,
			TLSHandshakeTimeout:   10 * time.Second,
			ResponseHeaderTimeout: 5 * time.Minute,
			IdleConnTimeout:       time.Minute,
			MaxIdleConnsPerHost:   8,
			DisableCompression:    true,
		}),
	}
	if key != "" {
		options = append(options, elastictransport.WithAPIKey(key))
	} else if server.User != "" {
		options = append(options, elastictransport.WithBasicAuth(server.User, password))
	}
	return elastictransport.NewClient(options...)
}

// URL returns the cluster's address.
func (c *Client) URL() string { return c.url }

// Error is a cluster's refusal.
type Error struct {
	Status int
	Type   string
	Reason string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s (%d %s)", e.Reason, e.Status, cmp.Or(e.Type, http.StatusText(e.Status)))
}

// Status returns the HTTP status of the refusal in err, or 0 if it holds none.
func Status(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}

// Transient reports whether a request that failed with err may succeed later:
// the cluster was out of reach, busy, or short of a shard.
func Transient(err error) bool {
	refusal, refused := errors.AsType[*Error](err)
	return !refused || refusal.Status == http.StatusTooManyRequests || refusal.Status >= http.StatusInternalServerError ||
		refusal.Type == "circuit_breaking_exception" // The limit on compiling scripts comes as a 400.
}

// cause is how a cluster describes a failure.
type cause struct {
	Type      string  `json:"type"`
	Reason    string  `json:"reason"`
	RootCause []cause `json:"root_cause"`
	CausedBy  *cause  `json:"caused_by"`
}

func (c *cause) withStatus(status int) *Error {
	// A root cause that only repeats the error has none of its causes.
	if len(c.RootCause) > 0 && c.RootCause[0].Reason != c.Reason {
		return c.RootCause[0].withStatus(status)
	}
	refusal := &Error{Status: status, Type: c.Type, Reason: c.Reason}
	if c.CausedBy != nil && !strings.HasSuffix(c.Reason, c.CausedBy.Reason) {
		refusal.Reason += ": " + c.CausedBy.withStatus(status).Reason
	}
	return refusal
}

// Do sends a request and decodes the answer into out, which may be nil.
func (c *Client) Do(ctx context.Context, request esapi.Request, out any) error {
	return c.DoUpTo(ctx, request, math.MaxInt64-1, out)
}

// ErrTooLarge means that an answer passed the limit given to [Client.DoUpTo].
var ErrTooLarge = &Error{Status: http.StatusRequestEntityTooLarge, Type: "answer_too_large", Reason: "the cluster's answer is too large"}

// DoUpTo is Do, and gives up on an answer of more than limit bytes.
func (c *Client) DoUpTo(ctx context.Context, request esapi.Request, limit int64, out any) error {
	response, err := request.Do(ctx, c.transport)
	if err != nil {
		return fmt.Errorf("reaching the search cluster at %s: %w", c.url, err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if err != nil {
		return fmt.Errorf("reading from the search cluster at %s: %w", c.url, err)
	}
	if int64(len(data)) > limit {
		return ErrTooLarge
	}
	if response.IsError() {
		var body struct{ Error *cause }
		if json.Unmarshal(data, &body) != nil || body.Error == nil || body.Error.Type == "" {
			return &Error{Status: response.StatusCode, Reason: fmt.Sprintf("the search cluster at %s answered %.200q", c.url, data)}
		}
		return body.Error.withStatus(response.StatusCode)
	}
	if out == nil {
		return nil
	}
	if err := json.Unmarshal(data, out); err != nil {
		return fmt.Errorf("reading from the search cluster at %s: %w", c.url, err)
	}
	return nil
}

// Body encodes a request's body. A value with no JSON form fails when it is read.
func Body(value any) io.Reader {
	data, err := json.Marshal(value)
	if err != nil {
		reader, writer := io.Pipe()
		writer.CloseWithError(err)
		return reader
	}
	return bytes.NewReader(data)
}

// Info says what a cluster is.
type Info struct {
	Product string // Elasticsearch or OpenSearch
	Version string
}

// Info asks the cluster what it is, which also proves the address and the credentials.
func (c *Client) Info(ctx context.Context) (Info, error) {
	var answer struct {
		Version struct{ Number, Distribution string }
		Tagline string
	}
	if err := c.Do(ctx, esapi.InfoRequest{}, &answer); err != nil {
		return Info{}, err
	}
	switch {
	case answer.Version.Number == "":
		return Info{}, fmt.Errorf("the server at %s is neither Elasticsearch nor OpenSearch", c.url)
	// Wazuh's indexer hides its distribution so that Filebeat accepts it.
	case answer.Version.Distribution == "opensearch" || strings.Contains(answer.Tagline, "OpenSearch"):
		return Info{"OpenSearch", answer.Version.Number}, nil
	}
	return Info{"Elasticsearch", answer.Version.Number}, nil
}

// Perform sends a request whose URL is a bare path, for callers with types of their own.
func (c *Client) Perform(request *http.Request) (*http.Response, error) {
	return c.transport.Perform(request)
}
