package images

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest/remote"
	"labctl.invalid/labctl.git/internal/testutil/simclock"
)

// stuckGuest finishes no command.
type stuckGuest struct{ remote.Machine }

func (stuckGuest) Run(ctx context.Context, _ remote.Command) (remote.Result, error) {
	<-ctx.Done()
	return remote.Result{}, ctx.Err()
}

func second(_ string, err error) error { return err }

func wantMistake(t *testing.T, err error, text string) {
	t.Helper()
	if mistake, _ := errors.AsType[catalog.TargetError](err); !strings.Contains(string(mistake), text) {
		t.Errorf("got the error %v, want the defender's mistake %q", err, text)
	}
}

func TestNoResponseWaitsForeverForAGuest(t *testing.T) {
	r := newFakeRange(t, plantRange, nil)
	for name, m := range r.all {
		r.all[name] = stuckGuest{m}
	}
	simclock.Test(t, func(t *testing.T) {
		ctx, began := t.Context(), time.Now()
		errs := []error{
			r.BlockDomain(ctx, r.all, "a.test"), r.BlockAddress(ctx, r.all, netip.MustParseAddr("10.1.0.11")),
			r.ResetUser(ctx, r.all, "ann"), r.DisableUser(ctx, r.all, "ann"),
			second(r.EndProcess(ctx, r.all, "desk", 5)), second(r.QuarantineFile(ctx, r.all, "desk", "/a")),
		}
		for _, err := range errs {
			wantError(t, err, "did not answer within 2m")
		}
		if took := time.Since(began); took != time.Duration(len(errs))*responseTimeout {
			t.Errorf("they took %s", took)
		}
	})
}

func TestTheDefendersMistakesReachNoGuest(t *testing.T) {
	r := newFakeRange(t, plantRange, nil)
	for address, why := range map[string]string{"10.254.0.1": "none of the range's", "127.0.0.1": "none of the range's", "10.2.0.1": "router's own"} {
		wantMistake(t, r.BlockAddress(t.Context(), r.all, netip.MustParseAddr(address)), why)
	}
	wantMistake(t, second(r.EndProcess(t.Context(), r.all, "desk", -1)), "cannot name a process")
	wantMistake(t, second(r.EndProcess(t.Context(), r.all, "tank", 5)), "belongs to the system")
	wantMistake(t, second(r.QuarantineFile(t.Context(), r.all, "desk", "notes.txt")), "cannot name a file")
	if len(r.calls) > 0 {
		t.Errorf("%s was sent a command", r.calls[0].host)
	}
}

func checkWindowsResponses(t *testing.T, s *windowsSite, r *fakeRange) {
	must(t, r.DisableUser(t.Context(), r.all, "ann"))
	s.wantChanges("ad1", "disable ann")

	s.set("desk", `{"Processes": [{"Id": 4, "UserName": "NT AUTHORITY\\SYSTEM"}, {"Id": 5, "UserName": "CORP\\Ann"}, {"Id": 6, "UserName": "CORP\\ann", "Stubborn": true}]}`)
	s.changes("desk")
	wantMistake(t, second(r.EndProcess(t.Context(), r.all, "desk", 3)), "no such process")
	wantMistake(t, second(r.EndProcess(t.Context(), r.all, "desk", 4)), "belongs to the system")
	if owner, err := r.EndProcess(t.Context(), r.all, "desk", 5); owner != "ann" || !slices.Equal(s.changes("desk"), []string{"stop 5"}) {
		t.Errorf("got the owner %q and %v", owner, err)
	}
	wantError(t, second(r.EndProcess(t.Context(), r.all, "desk", 6)), "ending the process 6")

	// The path is this system's, so the script is run without the check for a drive letter.
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	file := filepath.Join(dir, "it's [a] $(file).ps1")
	mustWrite(t, file, "text")
	for _, c := range [][3]string{
		{dir, `CORP\\ann`, "unfit it is not an ordinary file"},
		{file, `BUILTIN\\Administrators`, "unfit it belongs to the system"},
		{file, `CORP\\ann`, `owner CORP\ann`},
		{file, `CORP\\ann`, "unfit there is no such file"},
	} {
		s.set("desk", `{"FileOwner": "`+c[1]+`"}`)
		if said, err := output(t.Context(), r.all["desk"], windows{r.Guests}.quarantineFile(c[0])); !strings.HasPrefix(string(said), c[2]) {
			t.Errorf("got %q and %v, want %q", said, err, c[2])
		}
	}
	kept, _ := filepath.Glob(filepath.Join(s.dir, "desk", "ProgramData", "labctl", "quarantine", "*", "file"))
	if len(kept) != 1 {
		t.Fatalf("the quarantine holds %q", kept)
	}
	if text, _ := os.ReadFile(kept[0]); string(text) != "text" {
		t.Errorf("the kept file holds %q", text)
	}
}
