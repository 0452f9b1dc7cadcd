// Package kibana keeps a set of detection rules in Kibana's Security app.
package kibana

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"

	"labctl.invalid/labctl.git/internal/base/wait"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/inventory"
)

const rulesPath = "/api/detection_engine/rules"

// Client talks to one Kibana.
type Client struct{ transport elastictransport.Interface }

// New returns a client for the server. A URL that ends in /s/NAME selects that space.
func New(server inventory.Server) (*Client, error) {
	transport, err := search.NewTransport(server)
	if err != nil {
		return nil, fmt.Errorf("kibana: %w", err)
	}
	return &Client{transport}, nil
}

// CheckAccess fails unless the account may import rules. It offers a file of
// the wrong type, which Kibana turns down once it has checked the privilege.
func (c *Client) CheckAccess(ctx context.Context) error {
	err := c.importFile(ctx, "labctl.txt", []byte("\n"), new(any))
	if search.Status(err) == http.StatusBadRequest {
		return nil
	}
	return err
}

func (c *Client) importFile(ctx context.Context, name string, content []byte, out any) error {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("file", name)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, form.Close()); err != nil {
		return err
	}
	return c.do(ctx, http.MethodPost, rulesPath+"/_import?overwrite=true", form.FormDataContentType(), body.Bytes(), out)
}

// do sends a request, and again for a while if Kibana is busy. A refusal is a [*search.Error].
func (c *Client) do(ctx context.Context, method, path, contentType string, body []byte, out any) error {
	for delay := 250 * time.Millisecond; ; delay *= 2 {
		request, err := http.NewRequestWithContext(ctx, method, path, bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("kbn-xsrf", "true")
		if contentType != "" {
			request.Header.Set("Content-Type", contentType)
		}
		response, err := c.transport.Perform(request)
		if err != nil {
			return err
		}
		data, err := io.ReadAll(response.Body)
		response.Body.Close()
		switch status := response.StatusCode; {
		case err != nil:
			return err
		case status == http.StatusOK:
			return json.Unmarshal(data, out)
		case status != http.StatusTooManyRequests || delay > 30*time.Second:
			return &search.Error{Status: status, Reason: fmt.Sprintf("Kibana answered %.300s", bytes.TrimSpace(data))}
		}
		if err := wait.For(ctx, delay); err != nil {
			return err
		}
	}
}
