package winstate

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

var checked = time.Date(2026, 12, 29, 2, 0, 0, 0, time.UTC)

func TestDaysAreCountedFromTheCheck(t *testing.T) {
	const day = 24 * 60
	for _, c := range []struct {
		channel                string
		status, minutes, after int
		want                   string
		problems               int
	}{
		{"TIMEBASED_EVAL", 1, 180 * day, 30, "has 150 days left, until 2027-06-27", 0},
		{"TIMEBASED_EVAL", 1, 180 * day, 179, "has 1 day left", 0},
		{"TIMEBASED_EVAL", 1, 180 * day, 200, "0 days left, so it shuts down", 1},
		{"TIMEBASED_EVAL", 2, 10 * day, 1, "not activated, and has 9 days left", 1},
		{"TIMEBASED_EVAL", 5, 0, 0, "0 days left, so it shuts down", 1},
		{"VOLUME_KMSCLIENT", 1, 180 * day, 200, "Windows is activated", 0},
		{"RETAIL", 5, 0, 0, "keeps running", 0},
	} {
		report, err := Parse(fmt.Appendf(nil, `{"Account":"LABCTL","License":{"Description":"Windows(R) Operating System, %s channel",`+
			`"LicenseStatus":%d,"GracePeriodRemaining":%d}}`+"\r\n", c.channel, c.status, c.minutes), checked)
		now := checked.AddDate(0, 0, c.after)
		if got := report.License.Describe(now); err != nil || !strings.Contains(got, c.want) || len(report.Problems(now)) != c.problems {
			t.Errorf("%+v: got %q, %v, %v", c, got, report.Problems(now), err)
		}
	}
}

func TestVersionOneOpensAndNoOtherFileDoes(t *testing.T) {
	report, err := Load("testdata", "v1")
	if err != nil || report.Account != Account || !report.License.Activated || report.License.DaysLeft(checked) != 180 {
		t.Errorf("got %+v, %v", report, err)
	}
	dir := t.TempDir()
	if err := report.Save(dir, "a"); err != nil {
		t.Fatal(err)
	}
	for content, want := range map[string]string{`{"version":2}`: "newer labctl", `{"vers`: "damaged", `{}`: "damaged"} {
		if err := os.WriteFile(path(dir, "a"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(dir, "a"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", content, err)
		}
	}
}
