package epoch_test

import (
	"slices"
	"testing"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/internal/testutil/searchtest"
)

func TestOnlyElasticsearchOffersESQL(t *testing.T) {
	spec := epochtest.Demo(t)
	spec.Name, spec.SIEM.Search = searchtest.Name(t), new(searchtest.Server(t))
	store := must[*detect.Store](t)(detect.Open(spec))
	if _, err := store.LoadRules(t.Context()); err != nil {
		t.Fatal(err)
	}
	lacks := must[epoch.Telemetry](t)(epoch.WatchStore(store)(t.Context(), "e001")).(gateway.Lacking).Lacks()
	product := must[search.Info](t)(store.Client().Info(t.Context())).Product
	if slices.Contains(lacks, "esql_query") != (product == "OpenSearch") {
		t.Errorf("%s lacks %q", product, lacks)
	}
}
