package pve

import (
	"bytes"
	"cmp"
	"context"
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
const (
	statusNoConnection = 595
	statusNoAnswer     = 596
)

// perlPlace stands for what Perl adds to an error that its author did not expect.
const perlPlace = " at /usr/share/perl5/PVE/API2/Qemu.pm line 1."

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
	return badParams(map[string]string{name: fmt.Sprintf(format, args...)})
}

func badParams(complaints map[string]string) error {
	return &apiError{http.StatusBadRequest, "Parameter verification failed.", complaints}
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
	token string // the ID of the caller's
	fault Fault
	vm    *VM       // the VM in the path, if there is one
	file  io.Reader // an upload's content
	// spawned says that a task has the work, and saves the state itself.
	spawned bool
	// freeWorker lets the next call have the worker, if this one has any.
	freeWorker func()
}

// RoundTrip answers a request in process, whatever host it names.
func (c *Cluster) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	resp, err := c.answer(req)
	if err == nil && req.Context().Err() != nil {
		resp.Body.Close()
		return nil, req.Context().Err()
	}
	return resp, err
}

func (c *Cluster) answer(req *http.Request) (*http.Response, error) {
	token, known := c.authenticate(req)
	if !known {
		select {
		case <-time.After(c.config.AuthDelay):
		case <-c.ctx.Done():
		}
		return response(req, http.StatusUnauthorized, "Authentication failed!", nil), nil
	}
	call := &call{Cluster: c, token: token}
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
		data, err = call.run(req.Context(), route)
	}
	if fault.Drop {
		return nil, errDropped
	}
	if fault.Status != 0 {
		err = &apiError{status: fault.Status, message: cmp.Or(fault.Message, http.StatusText(fault.Status), "Connection timed out")}
	}
	if err == nil && call.upgrades(req) {
		return call.upgrade(req)
	}
	return c.reply(req, data, err), nil
}

func (c *Cluster) authenticate(req *http.Request) (token string, known bool) {
	credentials, isToken := strings.CutPrefix(req.Header.Get("Authorization"), "PVEAPIToken=")
	token, secret, _ := strings.Cut(credentials, "=")
	_, other := c.config.OtherTokens[token]
	return token, isToken && (other || token == c.config.TokenID) && subtle.ConstantTimeCompare([]byte(secret), []byte(c.config.Secret)) == 1
}

// run takes a call through Proxmox's steps: privileges, the node, a worker, parameters, and the handler.
func (c *call) run(ctx context.Context, r *route) (any, error) {
	if err := c.admit(r); err != nil {
		return nil, err
	}
	if !r.needsWorker() {
		return c.handle(r)
	}
	return c.forward(ctx, func() (any, error) {
		time.Sleep(c.config.CallTime)
		return c.handle(r)
	})
}

func (c *call) admit(r *route) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.authorize(r); err != nil {
		return err
	}
	if name := c.get("node"); name != "" && c.node(name) == nil {
		return fmt.Errorf("hostname lookup '%s' failed - failed to get address info for: %[1]s: Name or service not known", name)
	} else if c.offline[name] {
		return &apiError{status: statusNoConnection, message: "No route to host"}
	}
	return nil
}

func (c *call) handle(r *route) (any, error) {
	c.relock()
	defer c.mu.Unlock()
	if err := c.checkParams(r); err != nil {
		return nil, err
	}
	var err error
	if c.VMID != 0 {
		if c.vm, err = c.findVM(); err != nil && r.needsVM() {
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

// reply puts an error's first line into the status line. Before 8.4 it is nowhere else.
func (c *Cluster) reply(req *http.Request, data any, err error) *http.Response {
	status, reason, body := http.StatusOK, "OK", object{"data": data}
	if err != nil {
		status, reason, body = http.StatusInternalServerError, firstLine(err.Error()), object{"data": nil}
		if failure, ok := errors.AsType[*apiError](err); ok {
			if status = failure.status; failure.params != nil {
				body["errors"] = failure.params
			}
		}
		if c.release >= withLargeBodies {
			body["message"] = err.Error() + "\n"
		}
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return c.reply(req, nil, err)
	}
	return response(req, status, reason, encoded)
}

func response(req *http.Request, status int, reason string, encoded []byte) *http.Response {
	return &http.Response{
		Status: fmt.Sprintf("%d %s", status, reason), StatusCode: status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:        http.Header{"Content-Type": {"application/json;charset=UTF-8"}},
		ContentLength: int64(len(encoded)), Body: io.NopCloser(bytes.NewReader(encoded)),
		Request: req,
	}
}
