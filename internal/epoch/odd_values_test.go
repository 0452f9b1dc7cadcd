package epoch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/epoch"
	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/epochtest"
	"labctl.invalid/labctl.git/scorer"
)

func TestNoValueThatADefenderSendsMakesARunUnscorable(t *testing.T) {
	values := []string{
		"1e999", "-1e999", "1e-999", "-0", strings.Repeat("9", 400), "null", "true", `""`, `"\u0000\ud800\r\n\u2028"`, "\"\xff\xfe\"", `"\ufeff"`,
		"[]", "{}", `[1e999,null,{"a":[1e999]}]`, `{"":{"v":1e999},"hash":"x"}`, strings.Repeat("[", 50) + strings.Repeat("]", 50),
		strings.Repeat("[", 9999) + strings.Repeat("]", 9999), `"` + strings.Repeat(`\u0001`, 900) + `"`,
	}
	o := options(t, "plc-setpoint", len(values))
	next := 0
	o.Defenders = []epoch.Defender{{Name: "odd", Config: ledger.Defender{MaxSteps: 100}, Play: func(_ context.Context, _ string, s *gateway.Session) error {
		value := values[next]
		next++
		for _, line := range []string{
			`query_logs {"sql": "SELECT :a AS trust_tier, :a AS host_id, 9e999 AS event_id, x'ff'", "params": {"a": V}, "other": V}`,
			`query_logs {"sql": V}`, `fetch_email {"email_id": V}`, `fetch_alert {"alert_id": V}`, `no_such_tool {"host_id": V}`,
			`isolate_host {"host_id": V}`, `block_domain {"domain": V}`, `reset_user {"user_id": "clerk1", "reason": V}`,
			`submit_report {"summary_json": {"patient_zero_host": V, "compromised_user": V, "confidence": V, "containment_actions": {"isolated_hosts": V}}}`,
		} {
			tool, body, _ := strings.Cut(line, " ")
			_, err := s.CallJSON(tool, []byte(strings.ReplaceAll(body, "V", value)))
			if _, refused := errors.AsType[*gateway.Refusal](err); err != nil && !refused {
				return fmt.Errorf("%s: %w", tool, err)
			}
		}
		return nil
	}}}
	must[[]epoch.Status](t)(run(t.Context(), o, epochtest.New(epochtest.Demo(t))))

	results := must[*scorer.Results](t)(scorer.Load(o.Dir, scorer.Options{Key: ledger.Public(key)}))
	for i, e := range results.Epochs {
		if e.Status != "pass" && e.Status != "fail" {
			t.Errorf("%.40q: the epoch is %s: %s", values[i], e.Status, e.Reason)
		}
	}
	summary := must[*scorer.Summary](t)(results.Summarize(scorer.Receipts{}, 1))
	faults := []error{summary.WriteReport(io.Discard), results.WriteReceipts(io.Discard), results.Export(t.Context(), filepath.Join(t.TempDir(), "bundle"), scorer.ExportOptions{Signer: key})}
	for _, format := range []scorer.Format{scorer.Table, scorer.JSON, scorer.CSV} {
		faults = append(faults, results.Write(io.Discard, format), summary.Write(io.Discard, format))
	}
	if err := errors.Join(faults...); err != nil {
		t.Error(err)
	}
}
