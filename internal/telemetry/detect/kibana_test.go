package detect

import (
	"cmp"
	"encoding/json"
	"fmt"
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

// kibanaStandIn follows the detection rules API as Elastic documents it. It
// pages, limits the rate, and reports a failed import inside a 200.
type kibanaStandIn struct {
	sync.Mutex
	rules    map[string]object // by rule_id
	imported int
	limited  bool
}

func (k *kibanaStandIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	k.Lock()
	defer k.Unlock()
	switch route := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/s/range/api/detection_engine/rules/"); {
	case !k.limited:
		k.limited = true
		w.WriteHeader(http.StatusTooManyRequests)
	case route == "GET _find":
		k.find(w, r)
	case r.Header.Get("kbn-xsrf") == "":
		w.WriteHeader(http.StatusBadRequest)
	case route == "POST _import":
		k.importRules(w, r)
	case route == "POST _bulk_action":
		var request struct {
			Action string
			IDs    []string
		}
		if json.NewDecoder(r.Body).Decode(&request) != nil || request.Action != "delete" || len(request.IDs) == 0 || len(request.IDs) > 100 {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		maps.DeleteFunc(k.rules, func(_ string, rule object) bool { return slices.Contains(request.IDs, rule["id"].(string)) })
		json.NewEncoder(w).Encode(object{"success": true})
	default:
		http.NotFound(w, r)
	}
}

func (k *kibanaStandIn) find(w http.ResponseWriter, r *http.Request) {
	tag, _ := strconv.Unquote(strings.TrimPrefix(r.FormValue("filter"), "alert.attributes.tags:"))
	var found []object
	for _, id := range slices.Sorted(maps.Keys(k.rules)) {
		if slices.Contains(k.rules[id]["tags"].([]any), any(tag)) {
			found = append(found, k.rules[id])
		}
	}
	page, _ := strconv.Atoi(r.FormValue("page"))
	size, _ := strconv.Atoi(cmp.Or(r.FormValue("per_page"), "20"))
	json.NewEncoder(w).Encode(object{"total": len(found), "data": found[min((page-1)*size, len(found)):min(page*size, len(found))]})
}

func (k *kibanaStandIn) importRules(w http.ResponseWriter, r *http.Request) {
	file, header, err := r.FormFile("file")
	if err != nil || !strings.HasSuffix(header.Filename, ".ndjson") {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	failures, taken := []object{}, 0
	for decoder := json.NewDecoder(file); decoder.More(); {
		var rule object
		if decoder.Decode(&rule) != nil {
			break
		}
		id, _ := rule["rule_id"].(string)
		lacking := slices.ContainsFunc([]string{"name", "description", "risk_score", "severity", "type"}, func(key string) bool { return rule[key] == nil })
		if lacking || rule["name"] == "Runs refused" || k.rules[id] != nil && r.FormValue("overwrite") != "true" {
			failures = append(failures, object{"rule_id": id, "error": object{"status_code": 400, "message": "not this one"}})
			continue
		}
		rule["id"], k.rules[id] = "object-"+id, rule
		taken++
	}
	k.imported += taken
	json.NewEncoder(w).Encode(object{"success": len(failures) == 0, "success_count": taken, "errors": failures})
}

func TestKibanaFollowsTheActiveSet(t *testing.T) {
	s := newStore(t, inventory.AgentDefend)
	kibana := &kibanaStandIn{rules: map[string]object{"theirs": {"id": "theirs", "rule_id": "theirs", "tags": []any{"labctl:other"}}}}
	server := httptest.NewServer(kibana)
	defer server.Close()
	s.rng.SIEM.Kibana = &inventory.Server{URL: server.URL + "/s/range"}
	want := func(rules, imported int) {
		t.Helper()
		kibana.Lock()
		defer kibana.Unlock()
		if len(kibana.rules) != rules+1 || kibana.imported != imported {
			t.Fatalf("Kibana holds %d rules after %d imports, want %d after %d", len(kibana.rules), kibana.imported, rules+1, imported)
		}
	}
	var many []string
	for i := range 230 {
		many = append(many, commandRule(fmt.Sprint("r", i)))
	}
	for range 2 {
		if loaded := must(s.LoadRules(t.Context(), ruleFile(t, many...)))(t); loaded.Kibana != 230 {
			t.Errorf("loaded %+v", loaded)
		}
		want(230, 230)
	}
	rule := kibana.rules["labctl:"+s.rng.Name+":defend:r0"]
	if got := fmt.Sprintln(rule["author"], rule["severity"], rule["index"]); got != "[A. Writer] high [logs-endpoint.events.process-"+s.rng.Name+"]\n" {
		t.Errorf("the rule has %s", got)
	}
	must(s.LoadRules(t.Context(), ruleFile(t, many[0])))(t)
	want(1, 230)

	_, err := s.LoadRules(t.Context(), ruleFile(t, commandRule("new"), commandRule("refused")))
	if err == nil || !strings.Contains(err.Error(), "refused: not this one") || active(t, s) != "r0" {
		t.Errorf("got %v", err)
	}
	if want(1, 231); kibana.rules[rule["rule_id"].(string)] == nil {
		t.Error("Kibana lost the earlier set")
	}
	check(t, s.Remove(t.Context()))
	want(0, 231)
}
