package enroll

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"

	"labctl.invalid/labctl.git/internal/base/wait"
)

const (
	maxAnswer = 32 << 20
	pageSize  = 100
	// attempts outlast the minute for which Wazuh blocks a client that asks too often.
	attempts = 10
)

type object = map[string]any

// xmlBody is a request body that is sent as it is.
type xmlBody string

// refusal is an answer other than 200.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%d %s: %.300s", r.status, http.StatusText(r.status), r.message)
}

func refusedWith(err error, status int) bool {
	var r *refusal
	return errors.As(err, &r) && r.status == status
}

// api sends JSON requests to one server.
type api struct {
	name      string
	transport elastictransport.Interface
}

// do decodes the answer into out unless that is nil, and waits out rate limits
// and restarts.
func (a api) do(ctx context.Context, method, target string, header http.Header, in, out any) (err error) {
	delay := 250 * time.Millisecond
	for attempt := 1; ; attempt++ {
		var answer http.Header
		answer, err = a.once(ctx, method, target, header, in, out)
		busy := refusedWith(err, http.StatusTooManyRequests) || refusedWith(err, http.StatusServiceUnavailable)
		if !busy || attempt == attempts {
			break
		}
		pause := delay
		if seconds, err := strconv.Atoi(answer.Get("Retry-After")); err == nil {
			pause = min(time.Duration(seconds)*time.Second, time.Minute)
		}
		if wait.For(ctx, pause) != nil {
			break
		}
		delay = min(2*delay, 30*time.Second)
	}
	if err != nil {
		path, _, _ := strings.Cut(target, "?")
		return fmt.Errorf("%s: %s %s: %w", a.name, method, path, err)
	}
	return nil
}

func (a api) once(ctx context.Context, method, target string, header http.Header, in, out any) (http.Header, error) {
	request, err := newRequest(ctx, method, target, header, in)
	if err != nil {
		return nil, err
	}
	response, err := a.transport.Perform(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch {
	case err != nil:
	case response.StatusCode != http.StatusOK:
		var problem struct{ Message, Detail string }
		_ = json.Unmarshal(data, &problem) // A proxy's page is quoted as it is.
		err = &refusal{response.StatusCode, cmp.Or(problem.Message, problem.Detail, string(data))}
	case out != nil:
		if err = json.Unmarshal(data, out); err != nil {
			err = fmt.Errorf("the answer is not this API's: %w", err)
		}
	}
	return response.Header, err
}

func newRequest(ctx context.Context, method, target string, header http.Header, in any) (*http.Request, error) {
	var body []byte
	var err error
	contentType := "application/json"
	if text, isXML := in.(xmlBody); isXML {
		body, contentType = []byte(text), "application/xml"
	} else if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header.Clone()
	}
	if in != nil {
		request.Header.Set("Content-Type", contentType)
	}
	return request, nil
}
