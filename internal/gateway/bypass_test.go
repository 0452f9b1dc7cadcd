package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"labctl.invalid/labctl.git/internal/gateway"
)

func TestABypassIsAdmittedRecordedAndEndedWithPlay(t *testing.T) {
	e, agent := incident(t)
	never := func(context.Context) error { t.Error("a bypass was admitted"); return nil }
	if err := agent.Bypass(t.Context(), "ws01", false, never); gateway.Status(err) != http.StatusForbidden {
		t.Errorf("without the grant: got %v", err)
	}
	recorded := func() (lines string) {
		for _, record := range e.Records(t, "terminal") {
			lines += fmt.Sprintln(record.Principal, *record.Terminal)
		}
		return lines
	}
	person := e.Admit(gateway.Grant{Principal: "ana", Bypass: true})
	opened, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- person.Bypass(t.Context(), "ws01", true, func(ctx context.Context) error {
			close(opened)
			<-ctx.Done()
			return nil
		})
	}()
	if <-opened; recorded() != "ana {ws01 opened true}\n" {
		t.Errorf("while it is open the ledger has %q", recorded())
	}
	if e.Close(); recorded() != "ana {ws01 opened true}\nana {ws01 closed true}\n" {
		t.Errorf("once the gateway is closed the ledger has %q", recorded())
	}
	for _, err := range []error{<-ended, person.Bypass(t.Context(), "ws01", false, never)} {
		if gateway.Status(err) != http.StatusGone {
			t.Errorf("after the epoch: got %v", err)
		}
	}
}
