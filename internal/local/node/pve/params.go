package pve

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	apiRoot = "/api2/json"
	maxBody = 512 << 10
	maxPVE8 = 64 << 10 // the limit on bodies in older PVE 8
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
	maps.Copy(c.Params, variables)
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
	if req.ContentLength > maxBody || c.config.Version < 9 && req.ContentLength > maxPVE8 {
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
	return badParam("filename", "property is missing and it is not optional")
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

// format is a rule for a parameter's value.
type format struct {
	pattern   *regexp.Regexp
	complaint string
}

func newFormat(pattern, complaint string) format {
	return format{regexp.MustCompile(`^(?:` + pattern + `)$`), complaint}
}

// formats holds the rules by the names that routes give them.
var formats = map[string]format{
	"bool":     newFormat(`[01]`, "type check ('boolean') failed"),
	"int":      newFormat(`\d{1,15}`, "type check ('integer') failed"),
	"vmid":     newFormat(`[1-9]\d{2,8}`, "invalid format - value does not look like a valid VM ID"),
	"configid": newFormat(`[a-zA-Z][\w-]{1,39}`, "invalid format - invalid configuration ID"),
	"poolid":   newFormat(`[\w.-]+(/[\w.-]+){0,2}`, "invalid format - pool name contains illegal characters"),
	"dns":      newFormat(`(?i)([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)*[a-z0-9]([a-z0-9-]*[a-z0-9])?`, "invalid format - value does not look like a valid DNS name"),
	"tags":     newFormat(`(?i)[;, ]*([a-z0-9_][a-z0-9_+.-]*[;, ]*)*`, "invalid format - invalid characters in tag"),
	"url":      newFormat(`[-%a-zA-Z0-9_.!~*'()]*`, "invalid format - invalid urlencoded string"),
	"size":     newFormat(`\+?\d+(\.\d+)?[KMGT]?`, "value does not match the regex pattern"),
	"memory":   newFormat(`(current=)?[1-9]\d{1,8}`, "invalid format - format error"),
	"policy":   newFormat(`ACCEPT|REJECT|DROP`, "value does not have a value in the enumeration 'ACCEPT, REJECT, DROP'"),
}

func checkFormat(name, kind, value string) error {
	if f, ok := formats[kind]; ok && !f.pattern.MatchString(value) {
		return badParam(name, "%s", f.complaint)
	}
	return nil
}

func (r *route) checkParams(params url.Values) error {
	for _, name := range r.required {
		if !params.Has(name) {
			return badParam(name, "property is missing and it is not optional")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		kind, known := r.params[name]
		if _, takesConfig := r.params["CONFIG"]; !known && takesConfig {
			var key configKey
			key, known = lookupKey(name)
			kind = key.format
		}
		if !known {
			return badParam(name, "property is not defined in schema and the schema does not allow additional properties")
		}
		if err := checkFormat(name, kind, params.Get(name)); err != nil {
			return err
		}
	}
	if params.Get("skiplock") == "1" {
		return badParam("skiplock", "Only root may use this option.")
	}
	return nil
}
