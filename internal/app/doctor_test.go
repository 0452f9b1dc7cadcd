package app

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/enrolltest"
	"labctl.invalid/labctl.git/internal/testutil/kibanatest"
	"labctl.invalid/labctl.git/inventory"
	"labctl.invalid/labctl.git/provision"
)

// labWith is a lab that has a search cluster and nothing else.
func labWith(t *testing.T, url string) *Lab {
	spec := demoRange(t)
	spec.SIEM.Search = &inventory.Server{URL: url, User: "labctl", Password: enrolltest.SecretFile(t, "a password")}
	store, err := detect.Open(spec)
	must(t, err)
	return &Lab{Spec: spec, declared: spec, store: store}
}

func wantFailure(t *testing.T, got provision.Finding, detail, fix string) {
	t.Helper()
	if got.OK || !strings.Contains(got.Detail, detail) || !strings.Contains(got.Fix, fix) || strings.Contains(got.Fix, "a password") {
		t.Errorf("got %+v, want a failure with %q and the fix %q", got, detail, fix)
	}
}

func TestDoctorGivesEachSearchProductItsOwnRole(t *testing.T) {
	for refusal, fix := range map[string]string{
		"action [cluster:monitor/main] is unauthorized for user [labctl]":  "/_security/user/labctl'",
		"no permissions for [cluster:monitor/main] and User [name=labctl]": "/_plugins/_security/api/rolesmapping/labctl'",
	} {
		cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":{"type":"security_exception","reason":"`+refusal+`"}}`, http.StatusForbidden)
		}))
		wantFailure(t, labWith(t, cluster.URL).checkSearch(t.Context()), "make index templates", fix)
		cluster.Close()
	}
}

func TestDoctorOffersToPinACertificateThatNamesOnlyLocalhost(t *testing.T) {
	certificate, _ := enrolltest.Certificate(t, "localhost")
	l := labWith(t, "https://"+enrolltest.ServeTLS(t, certificate, nil).String())
	wantFailure(t, l.checkSearch(t.Context()), "certificate", "give siem.search this setting: tls: {fingerprint:")
}

func TestDoctorAsksKibanaWhetherRulesMayBeImported(t *testing.T) {
	l, kibana := labWith(t, "https://127.0.0.1:1"), kibanatest.Start(t)
	l.Spec.SIEM.Kibana = &kibana.Server
	if got := l.checkKibana(t.Context()); !got.OK {
		t.Errorf("got %+v", got)
	}
	kibana.FailImports(http.StatusForbidden)
	wantFailure(t, l.checkKibana(t.Context()), "may not import detection rules", "kibana-.kibana")
}
