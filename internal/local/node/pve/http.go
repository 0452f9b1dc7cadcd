package pve

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// Statuses that only Proxmox has.
const statusNoConnection = 595

// errDropped is what a client sees of [Fault.Drop].
var errDropped = fmt.Errorf("the server closed the connection: %w", io.ErrUnexpectedEOF)

// object is a JSON object in a reply.
type object = map[string]any

// apiError is a failure with a status other than 500.
type apiError struct {
	status  int
	message string
	params  map[string]string
}

func (e *apiError) Error() string { return e.message }

func badParam(name, format string, args ...any) error {
	return &apiError{http.StatusBadRequest, "Parameter verification failed.", map[string]string{name: fmt.Sprintf(format, args...)}}
}

func notImplemented(format string, args ...any) error {
	return &apiError{status: http.StatusNotImplemented, message: fmt.Sprintf(format, args...)}
}

func firstLine(text string) string {
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		return text[:end]
	}
	return text
}

// call is one request on its way through the cluster.
type call struct {
	*Cluster
	Request
	fault Fault
	vm    *VM       // the VM in the path, if there is one
	file  io.Reader // an upload's content
	// spawned says that a task has the work, and saves the state itself.
	spawned bool
}

// RoundTrip answers a request in process, whatever host it names.
func (c *Cluster) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	return c.answer(req)
}

func (c *Cluster) answer(req *http.Request) (*http.Response, error) {
	if !c.authenticated(req) {
		select {
		case <-time.After(c.config.AuthDelay):
		case <-c.ctx.Done():
		}
		return c.reply(req, nil, &apiError{status: http.StatusUnauthorized, message: "Authentication failed!"}), nil
	}
	call := &call{Cluster: c}
	route, err := call.parse(req)
	c.mu.Lock()
	hook := c.hook
	c.mu.Unlock()
	if hook != nil {
		call.fault = hook(call.Request)
	}
	fault := call.fault
	var data any
	if err == nil && (fault.After || fault.Status == 0 && !fault.Drop) {
		data, err = call.run(route)
	}
	if fault.Drop {
		return nil, errDropped
	}
	if fault.Status != 0 {
		err = &apiError{status: fault.Status, message: cmp.Or(fault.Message, http.StatusText(fault.Status), "Connection timed out")}
	}
	return c.reply(req, data, err), nil
}

func (c *Cluster) authenticated(req *http.Request) bool {
	want := "PVEAPIToken=" + c.config.TokenID + "=" + c.config.Secret
	return subtle.ConstantTimeCompare([]byte(req.Header.Get("Authorization")), []byte(want)) == 1
}

// run checks the call as Proxmox does before a handler sees it, then handles it.
func (c *call) run(r *route) (any, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := r.checkParams(c.Params); err != nil {
		return nil, err
	}
	if err := c.authorize(r); err != nil {
		return nil, err
	}
	if name := c.get("node"); name != "" && c.node(name) == nil {
		return nil, fmt.Errorf("hostname lookup '%s' failed - failed to get address info for: %[1]s: Name or service not known", name)
	} else if c.offline[name] {
		return nil, &apiError{status: statusNoConnection, message: "No route to host"}
	}
	var err error
	if c.VMID != 0 {
		if c.vm, err = c.findVM(); err != nil {
			return nil, err
		}
	}
	data, err := r.handle(c)
	if c.Writes() && !c.spawned && !strings.Contains(c.Route, "/agent/") {
		err = cmp.Or(err, c.save())
	}
	return data, err
}

func (c *call) findVM() (*VM, error) {
	if vm := c.state.VMs[c.VMID]; vm != nil && vm.Node == c.get("node") {
		return vm, nil
	}
	return nil, fmt.Errorf("Configuration file 'nodes/%s/qemu-server/%d.conf' does not exist", c.get("node"), c.VMID) //nolint:staticcheck // Proxmox's wording
}

// reply puts an error's first line into the status line. PVE 8 may have it nowhere else.
func (c *Cluster) reply(req *http.Request, data any, err error) *http.Response {
	status, reason, body := http.StatusOK, "OK", object{"data": data}
	if err != nil {
		status, reason, body = http.StatusInternalServerError, firstLine(err.Error()), object{"data": nil}
		if failure, ok := errors.AsType[*apiError](err); ok {
			if status = failure.status; failure.params != nil {
				body["errors"] = failure.params
			}
		}
		if c.config.Version >= 9 {
			body["message"] = err.Error() + "\n"
		}
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return c.reply(req, nil, err)
	}
	return &http.Response{
		Status: fmt.Sprintf("%d %s", status, reason), StatusCode: status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:        http.Header{"Content-Type": {"application/json;charset=UTF-8"}},
		ContentLength: int64(len(encoded)), Body: io.NopCloser(bytes.NewReader(encoded)),
		Request: req,
	}
}
