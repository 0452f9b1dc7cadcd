// Package kibanatest is a stand-in for the detection rules API of a Kibana with
// default settings. It refuses what Kibana's import, find and bulk routes refuse.
package kibanatest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"labctl.invalid/labctl.git/inventory"
)

type object = map[string]any

// Kibana's limits.
const (
	maxImportBytes = 10 << 20 // xpack.securitySolution.maxRuleImportPayloadBytes
	maxResults     = 10_000   // the saved objects' index.max_result_window
	maxBulkIDs     = 100
)

// Kibana is the stand-in. Its methods are safe for concurrent use.
type Kibana struct {
	// Server selects a space other than the default.
	Server inventory.Server

	mu       sync.Mutex
	rules    map[string]object // by rule_id
	imported int
	requests int
	status   int // of every import, unless 0
}

// Start starts a stand-in that holds one rule of somebody else's, and refuses
// its first request as one too many.
func Start(tb testing.TB) *Kibana {
	tb.Helper()
	k := &Kibana{rules: map[string]object{"theirs": {"id": "theirs", "rule_id": "theirs", "interval": "5m", "tags": []any{"labctl:other"}}}}
	mux := http.NewServeMux()
	for route, handle := range map[string]func(*http.Request) (int, any){"GET _find": k.find, "POST _import": k.importRules, "POST _bulk_action": k.bulkAction} {
		mux.HandleFunc(strings.Replace(route, " ", " /s/range/api/detection_engine/rules/", 1), func(w http.ResponseWriter, r *http.Request) {
			status, answer := k.serve(r, handle)
			w.WriteHeader(status)
			json.NewEncoder(w).Encode(answer)
		})
	}
	server := httptest.NewServer(mux)
	tb.Cleanup(server.Close)
	k.Server = inventory.Server{URL: server.URL + "/s/range"}
	return k
}

func (k *Kibana) serve(r *http.Request, handle func(*http.Request) (int, any)) (int, any) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch k.requests++; {
	case k.requests == 1:
		return problem(http.StatusTooManyRequests, "too many requests")
	case r.Method != http.MethodGet && r.Header.Get("kbn-xsrf") == "":
		return problem(http.StatusBadRequest, "the request lacks the header kbn-xsrf")
	}
	return handle(r)
}

func problem(status int, message string) (int, any) { return status, object{"message": message} }

// Rules returns the rules by rule_id, and how many have been imported in all.
func (k *Kibana) Rules() (rules map[string]map[string]any, imported int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return maps.Clone(k.rules), k.imported
}

// FailImports answers every import with a status, or for 0 as usual.
func (k *Kibana) FailImports(status int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.status = status
}

// RunsPerMinute is what the rules ask of Kibana's task manager.
func (k *Kibana) RunsPerMinute() float64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	runs := 0.0
	for _, rule := range k.rules {
		runs += 1 / minutes(rule["interval"])
	}
	return runs
}

func (k *Kibana) find(r *http.Request) (int, any) {
	page, _ := strconv.Atoi(cmp.Or(r.FormValue("page"), "1"))
	size, _ := strconv.Atoi(cmp.Or(r.FormValue("per_page"), "20"))
	if page < 1 || page*size > maxResults {
		return problem(http.StatusBadRequest, "the result window is too large")
	}
	tag, _ := strconv.Unquote(strings.TrimPrefix(r.FormValue("filter"), "alert.attributes.tags:"))
	found := []object{}
	for _, rule := range k.rules { // Kibana's order is not stable from page to page either.
		if tags, _ := rule["tags"].([]any); slices.Contains(tags, any(tag)) {
			found = append(found, rule)
		}
	}
	return http.StatusOK, object{"total": len(found), "data": found[min((page-1)*size, len(found)):min(page*size, len(found))]}
}

func (k *Kibana) importRules(r *http.Request) (int, any) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	switch {
	case k.status != 0:
		return problem(k.status, http.StatusText(k.status))
	case len(body) > maxImportBytes:
		return problem(http.StatusRequestEntityTooLarge, "the payload is too large")
	}
	file, header, err := r.FormFile("file")
	if err != nil || !strings.HasSuffix(header.Filename, ".ndjson") {
		return problem(http.StatusBadRequest, "invalid file extension")
	}
	content, _ := io.ReadAll(file)
	failures, taken := []object{}, 0
	for line := range bytes.Lines(content) {
		id, err := k.importRule(line, r.FormValue("overwrite") == "true")
		if err != nil {
			failures = append(failures, object{"rule_id": cmp.Or(id, "(unknown id)"), "error": object{"status_code": 400, "message": err.Error()}})
		} else {
			taken++
		}
	}
	k.imported += taken
	return http.StatusOK, object{"success": len(failures) == 0, "success_count": taken, "errors": failures}
}

// importRule returns no id for a rule that breaks the schema, as Kibana gives none.
func (k *Kibana) importRule(line []byte, overwrite bool) (id string, err error) {
	var rule object
	if err := json.Unmarshal(line, &rule); err != nil {
		return "", err
	}
	if err := checkSchema(rule); err != nil {
		return "", err
	}
	if id = rule["rule_id"].(string); k.rules[id] != nil && !overwrite {
		return id, fmt.Errorf("rule_id %q already exists", id)
	}
	if err := checkFlattened(rule, 1); err != nil {
		return id, err
	}
	rule["id"], k.rules[id] = "object-"+id, rule
	return id, nil
}

func (k *Kibana) bulkAction(r *http.Request) (int, any) {
	var request struct {
		Action string
		IDs    []string
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || request.Action != "delete" || len(request.IDs) == 0 || len(request.IDs) > maxBulkIDs {
		return problem(http.StatusBadRequest, "want the action delete and 1 to 100 ids")
	}
	before := len(k.rules)
	maps.DeleteFunc(k.rules, func(_ string, rule object) bool { return slices.Contains(request.IDs, rule["id"].(string)) })
	if before-len(k.rules) < len(request.IDs) {
		return problem(http.StatusInternalServerError, "some rules were not found")
	}
	return http.StatusOK, object{"success": true}
}
