package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"labctl.invalid/labctl.git/internal/testutil/browsertest"
	"labctl.invalid/labctl.git/provision"
)

var classFiles = fstest.MapFS{
	"range.yaml": {Data: []byte(`version: 1
name: class
networks: [{name: office, cidr: 10.10.20.0/24}]
domain: {name: corp.range.test, users: [{name: clerk1}, {name: clerk2}]}
hosts:
  - {name: gw, roles: [router], memory: 384M}
  - {name: dc01, roles: [dc], address: 10.10.20.10, memory: 768M}
  - {name: ws01, roles: [member], address: 10.10.20.11}
`)},
	"lure.yaml": {Data: []byte(`version: 1
name: lure
kind: data-exfiltration
steps:
  - {do: run_script, host: ws01, user: clerk1, file: invoice.sh, domain: drop.test}
  - {do: exfiltrate, file: payroll.csv, domain: drop.test}
truth: {isolate: ws01}
`)},
}

func TestTwoTeamsPlayAtOnceAndNeitherReachesTheOther(t *testing.T) {
	sweep(t)
	b := demoRange(t).stopped(t)
	if err := os.CopyFS(b.dir, classFiles); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.run(t, "down", "--copies", "2", "--yes") })
	b.run(t, "up", "--copies", "2")
	for _, name := range []string{"class", "class-copy2"} { // A kept home has the last run's links, under the same names.
		_ = os.Remove(filepath.Join(b.home, "state", "ranges", name, "console-links.json"))
	}
	instructor := browsertest.Open(t, b.serve(t, "ledgers", "--copies", "2", "--scenario", "lure.yaml"))
	invite := func(team int, name, role string) string {
		card := fmt.Sprint("#team-", team)
		instructor.Type(card+` [name="role"]`, role)
		instructor.Type(card+` [name="name"]`, name+"\n")
		instructor.See(card+" .issued", "Send this to "+name)
		return instructor.Eval(fmt.Sprintf(`document.querySelector("%s .issued input").value`, card))
	}
	links := []string{invite(1, "analyst1", "analyst"), invite(2, "analyst2", "analyst")}
	teams := []*browsertest.Page{browsertest.Open(t, links[0]), browsertest.Open(t, links[1])}
	instructor.Type("#pace", "3600\n")
	instructor.See("#running", "2 playing")

	for own, page := range teams {
		page.Press("#tabs a", "Alerts")
		page.See("#alert-list .item", "ws01")
		page.Shot(fmt.Sprint("real-team-", own+1))
		origin, secret, _ := strings.Cut(links[own], "/join/")
		other, _, _ := strings.Cut(links[1-own], "/join/")
		for url, want := range map[string]int{origin + "/v1/epoch": http.StatusOK, other + "/v1/epoch": http.StatusUnauthorized, other + "/join/" + secret: http.StatusUnauthorized} {
			if got := statusWithToken(t, url, secret); got != want {
				t.Errorf("team %d's token gets %d at %s, want %d", own+1, got, url, want)
			}
		}
	}
	b.searchesAreApart(t, teams)
	b.networksAreApart(t)

	origin, secret, _ := strings.Cut(links[1], "/join/")
	for _, call := range [][2]string{{"query_logs", `{"sql": "SELECT * FROM events LIMIT 50"}`}, {"isolate_host", `{"host_id": "ws01"}`}} {
		if got := statusWithToken(t, origin+"/v1/tools/"+call[0], secret, call[1]); got != http.StatusOK {
			t.Fatalf("%s gets %d", call[0], got)
		}
	}
	if b.inCopy(1, "ws01", "ping -c 1 -w 4 10.10.20.10").status != 0 || b.inCopy(2, "ws01", "ping -c 1 -w 4 10.10.20.10").status == 0 {
		t.Error("team 2's isolation did not cut off its own ws01 alone")
	}
	for _, page := range teams {
		page.Press("#tabs a", "Range")
		page.Press("#report", "")
		page.Type(`[name="patient_zero_host"]`, "ws01")
		page.Press("#confirm", "Submit")
	}
	instructor.See("#scoreboard tbody tr:first-child", "1Team 2pass")
	instructor.See("#scoreboard tbody tr:last-child", "2Team 1fail")
	instructor.Shot("real-class")

	// In the next round a person is team 1's intruder.
	teams[0].Visit(invite(1, "intruder1", "intruder"))
	instructor.Focus("#person", "")
	instructor.Keys(" ")
	instructor.Type("#pace", "1\n")
	teams[0].Press(`[data-step="run_script"]`, "")
	teams[0].Press(`[data-step="exfiltrate"]`, "")
	teams[0].See("#goal", "reached")
	teams[0].Shot("real-intruder")
	instructor.See("#running", "2 playing")
	instructor.Press("#end", "")
	instructor.Press("#confirm", "End")
	instructor.See("#scoreboard tr", "Not ranked: a person played the intruder")
	if scores := b.run(t, "score", "--json", filepath.Join(b.dir, "ledgers")); strings.Count(scores, `"comparable":true`) != 3 || strings.Count(scores, `"human_intruder":true`) != 1 {
		t.Errorf("scores: %s", scores)
	}
}

// statusWithToken gets a URL, or posts the body if there is one.
func statusWithToken(t *testing.T, url, token string, body ...string) int {
	method := http.MethodGet
	if len(body) > 0 {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(strings.Join(body, "")))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func (b *bench) inCopy(number int, host, script string) result {
	return b.try("exec", "--on-copy", fmt.Sprint(number), host, "--", "bash", "-c", script)
}

// searchesAreApart leaves a word in each copy's events. Once both are stored, each team finds its own alone.
func (b *bench) searchesAreApart(t *testing.T, teams []*browsertest.Page) {
	search := func(page *browsertest.Page) string {
		page.Type("#search-text", "word-of-team\n")
		page.Until(`!document.querySelector("#search-results .loading")`)
		return page.Text("#search-results")
	}
	for i, page := range teams {
		word := fmt.Sprint("word-of-team-", i+1)
		if err := b.inCopy(i+1, "ws01", "systemd-run /bin/echo "+word).err(); err != nil { // What exec runs itself is housekeeping.
			t.Fatal(err)
		}
		page.Press("#tabs a", "Search")
		eventually(t, "the team finds "+word, func() bool { return strings.Contains(search(page), word) })
	}
	for i, page := range teams {
		if found := search(page); strings.Contains(found, fmt.Sprint("word-of-team-", 2-i)) || !strings.Contains(found, fmt.Sprint("word-of-team-", i+1)) {
			t.Errorf("team %d finds:\n%s", i+1, found)
		}
	}
}

// networksAreApart gives each copy's dc01 an address that the other copy lacks.
// A copy's ws01 reaches its own, but neither the other's nor its management address.
func (b *bench) networksAreApart(t *testing.T) {
	statuses := jsonLines[provision.Status](t, b.run(t, "status", "--copies", "2", "--json"))
	for number := 1; number <= 2; number++ {
		script := fmt.Sprintf(`ip address add 10.10.20.20%d/24 dev "$(ip -o address show to 10.10.20.10 | cut -d ' ' -f 2)"`, number)
		if err := b.inCopy(number, "dc01", script).err(); err != nil {
			t.Fatal(err)
		}
	}
	for number := 1; number <= 2; number++ {
		for address, want := range map[string]bool{
			fmt.Sprint("10.10.20.20", number): true, fmt.Sprint("10.10.20.20", 3-number): false, statuses[2-number].Hosts[1].Management.String(): false,
		} {
			if got := b.inCopy(number, "ws01", fmt.Sprintf("ping -c 1 -w 4 %s || timeout 4 bash -c ': </dev/tcp/%[1]s/22'", address)).status == 0; got != want {
				t.Errorf("copy %d reaches %s: %v", number, address, got)
			}
		}
	}
}
