package pve

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

const (
	apiRoot    = "/api2/json"
	maxBody    = 512 << 10
	maxOldBody = 64 << 10
)

// parse fills in the call's Request and finds its route.
func (c *call) parse(req *http.Request) (*route, error) {
	path, inAPI := strings.CutPrefix(req.URL.Path, apiRoot)
	c.Request = Request{Method: req.Method, Path: path, Params: req.URL.Query()}
	route, variables := findRoute(req.Method, path)
	if route == nil || !inAPI {
		return nil, notImplemented("Method '%s %s' not implemented", req.Method, path)
	}
	c.Route = route.path
	err := c.parseBody(req)
	maps.Copy(c.Params, req.URL.Query())
	for name, value := range variables {
		if c.Params.Has(name) && c.get(name) != value[0] {
			err = cmp.Or(err, badParam(name, "duplicate parameter (already defined in URI) with conflicting values!"))
		}
		c.Params[name] = value
	}
	for _, name := range []string{"tags", "delete", "revert", "nameserver"} {
		if len(c.Params[name]) > 1 { // these take a list as an array too
			c.Params.Set(name, strings.Join(c.Params[name], ","))
		}
	}
	c.VMID, _ = strconv.Atoi(variables.Get("vmid"))
	return route, err
}

func (c *call) parseBody(req *http.Request) error {
	if req.Body == nil || req.Body == http.NoBody {
		return nil
	}
	if req.ContentLength <= 0 {
		return notImplemented("chunked transfer encoding not supported")
	}
	if req.Method == http.MethodGet || req.Method == http.MethodDelete {
		return notImplemented("Unexpected content for method '%s'", req.Method)
	}
	kind, attributes, _ := mime.ParseMediaType(req.Header.Get("Content-Type"))
	if kind == "multipart/form-data" {
		return c.parseUpload(multipart.NewReader(req.Body, attributes["boundary"]))
	}
	if req.ContentLength > maxBody || c.release < withLargeBodies && req.ContentLength > maxOldBody {
		return notImplemented("for data too large")
	}
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return err
	}
	if kind == "application/json" {
		return c.parseJSON(body)
	}
	form, err := url.ParseQuery(string(body))
	maps.Copy(c.Params, form)
	return err
}

func (c *call) parseJSON(body []byte) error {
	var values map[string]any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&values); err != nil {
		return fmt.Errorf("malformed JSON string: %w", err)
	}
	for name, value := range values {
		items, isList := value.([]any)
		if !isList {
			items = []any{value}
		}
		for _, item := range items {
			switch item := item.(type) {
			case nil:
			case bool:
				c.Params.Add(name, strconv.Itoa(bit(item)))
			case string, json.Number:
				c.Params.Add(name, fmt.Sprint(item))
			default:
				return badParam(name, "type check ('string') failed - got HASH")
			}
		}
	}
	return nil
}

// parseUpload reads the fields ahead of the file and leaves the file to the handler.
func (c *call) parseUpload(form *multipart.Reader) error {
	const maxFields, maxField = 8, 1024
	for range maxFields {
		part, err := form.NextPart()
		if err != nil {
			break
		}
		if part.FormName() == "filename" {
			c.Params.Set("filename", part.FileName())
			c.file = part
			return nil
		}
		value, err := io.ReadAll(io.LimitReader(part, maxField))
		if err != nil {
			return err
		}
		c.Params.Set(part.FormName(), string(value))
	}
	return badParam("filename", notGiven)
}

func (c *call) get(name string) string { return c.Params.Get(name) }

func (c *call) flag(name string) bool { return c.get(name) == "1" }

func (c *call) number(name string, absent int) int { return atoi(c.get(name), absent) }

func atoi(text string, otherwise int) int {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	return otherwise
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// splitList splits a list on any of the separators that Proxmox takes.
func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ';' || r == ' ' })
}

// checkParams reports every parameter that is missing, unknown or of the wrong form.
func (c *call) checkParams(r *route) error {
	complaints := map[string]string{}
	for _, name := range r.required {
		if !c.Params.Has(name) {
			complaints[name] = notGiven
		}
	}
	for name, values := range c.Params {
		if complaint := r.formatOf(name)(param{name, c.get(name), c.release}); complaint != "" {
			complaints[name] = complaint
		} else if len(values) > 1 && name != "command" {
			complaints[name] = "type check ('string') failed - got ARRAY"
		}
	}
	if len(complaints) > 0 {
		return badParams(complaints)
	}
	if c.flag("skiplock") {
		return badParam("skiplock", "Only root may use this option.")
	}
	return nil
}

func (r *route) formatOf(name string) format {
	if kind, known := r.params[name]; known {
		return formats[kind]
	}
	if key, known := lookupKey(name); known && r.takesConfig {
		return key.format
	}
	return func(param) string { return notDefined }
}
