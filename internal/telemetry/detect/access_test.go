package detect

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/inventory"
)

func TestCheckAccessChangesNothingAndNamesWhatIsForbidden(t *testing.T) {
	s := newStore(t, inventory.AgentWazuh)
	if lacking := must(s.CheckAccess(t.Context()))(t); len(lacking) > 0 {
		t.Errorf("an unrestricted account lacks %q", lacking)
	}
	if made := must(s.client.Indices(t.Context(), "*"+s.rng.Name+"*"))(t); len(made) > 0 {
		t.Errorf("the check made %q", made)
	}
	template, err := s.client.Perform(must(http.NewRequestWithContext(t.Context(), http.MethodGet, "/_index_template/labctl-epoch."+s.rng.Name+".absent", nil))(t))
	if err != nil {
		t.Fatal(err)
	}
	defer template.Body.Close()
	if template.StatusCode != http.StatusNotFound {
		t.Error("the check made a template")
	}

	restricted := throughProxy(t, s, func(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "/_bulk"): // Elasticsearch refuses a bulk request item by item.
			_, _ = w.Write([]byte(`{"errors":true,"items":[{"delete":{"status":403}}]}`))
		case strings.HasPrefix(path, "/_index_template/"), strings.HasPrefix(path, "/wazuh-archives-4.x-") && strings.HasSuffix(path, "/_search"):
			w.WriteHeader(http.StatusForbidden)
		default:
			cluster.ServeHTTP(w, r)
		}
	})
	want := []string{"make index templates", "write to labctl-*", "search wazuh-archives-4.x-*"}
	if lacking := must(restricted.CheckAccess(t.Context()))(t); !slices.Equal(lacking, want) {
		t.Errorf("got %q, want %q", lacking, want)
	}
}
