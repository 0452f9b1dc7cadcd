package console_test

import (
	"fmt"
	"net/http"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/browsertest"
)

// inEveryWindow checks a view, and takes its pictures, at three widths in both themes.
func inEveryWindow(page *browsertest.Page, name string) {
	for _, colours := range []string{"dark", "light"} {
		page.Media("screen", colours)
		page.Until(fmt.Sprintf("document.documentElement.dataset.theme === %q", colours))
		for _, width := range []int64{390, 768, 1280} {
			page.Resize(width, 1100)
			page.Shot(fmt.Sprintf("%s-%d-%s", name, width, colours))
		}
	}
}

func TestAnInstructorRunsAClassByKeyboard(t *testing.T) {
	room := newClassroom(t, 3)
	page := browsertest.Open(t, room.instructor.link())
	page.See("#scoreboard", "once every team's epoch is sealed")
	page.Type(`#team-2 [name="name"]`, "Maximiliane-Wolfeschlegelsteinhausenberg\n")
	page.See("#team-2 .people", "Maximiliane")
	analyst := room.teams[1]
	analyst.secret = page.Eval(`document.querySelector("#team-2 .issued input").value.split("/join/")[1]`)
	if shown := page.Eval(`document.querySelector("#team-2 .issued input").value`); shown != analyst.link() {
		t.Errorf("the link is %s, want %s", shown, analyst.link())
	}
	inEveryWindow(page, "class-idle")

	page.Type("#scenario", "phish-exfil")
	page.Type("#pace", "3600\n")
	page.See("#running", "3 playing")
	if page.Eval(`document.querySelector(".cards").textContent.includes("phish-exfil")`) != "false" {
		t.Error("the page gives the scenario away unasked")
	}
	page.Focus("#spoilers", "")
	page.Keys(" ")
	page.See("#team-3 .play", "run_script")
	page.Press("#pause", "Pause")
	page.See("#team-3 .badge", "paused")
	inEveryWindow(page, "class-playing")
	room.contain(analyst)
	page.Press(`#team-2 [data-order="revert"]`, "")
	page.Press("#confirm", "Revert")
	page.See("#team-2", "Reverted at")
	page.Press("#end", "")
	page.Press("#confirm", "End")
	page.See("#scoreboard tbody tr:first-child", "1Team 2pass")

	page.Press("#start", "")
	page.See("#running", "3 playing")
	page.Press("#end", "")
	page.Press("#confirm", "End")
	page.See("#scoreboard .totals tbody tr:first-child", "1Team 21 of 2")
	inEveryWindow(page, "class-scoreboard")

	page.Press("#team-2 .people button", "Revoke")
	page.Press("#confirm", "Revoke")
	page.See("#team-2 .people", "Nobody has a link")
	analyst.expect("GET /api/state", "", http.StatusUnauthorized, "")
	page.Visit(page.Eval(`document.querySelector("#team-3 a").href`))
	page.See("#tabs a", "Control")
	page.Until(fmt.Sprintf("location.origin === %q", room.teams[2].url))
}

func TestATeamsDebriefOpensWhenTheLastTeamHasFinished(t *testing.T) {
	room := newClassroom(t, 2)
	analyst := room.invite(1, "Ana", "analyst")
	room.instructor.expect("POST /api/class/start", `{"scenario": "phish-exfil", "pause_seconds": 3600}`, http.StatusOK, "")
	room.awaitAll("playing")
	page := browsertest.Open(t, analyst.link())
	page.Press("#tabs a", "Debrief")
	room.contain(analyst)
	page.See("#debrief", "once every team has finished")
	inEveryWindow(page, "debrief-withheld")
	room.instructor.expect("POST /api/teams/2/control/end", "{}", http.StatusOK, "")
	page.See("#score", "phish-exfil")
}

func TestAPersonPlaysTheIntruderOnOneRange(t *testing.T) {
	room := newClassroom(t, 1)
	operator, analyst := room.invite(1, "Olu", "operator"), room.invite(1, "Ana", "analyst")
	page := browsertest.Open(t, operator.link())
	page.Press("#tabs a", "Control")
	page.Focus("#invite-name", "")
	page.Eval(`document.querySelector("#invite-name").form.querySelector("select").value = "intruder"`)
	page.Type("#invite-name", "Eve\n")
	page.See("main", "Send this to Eve")
	link := page.Eval(`document.querySelector("#invite-url").value`)
	page.Type("#scenario", "turn-by-turn")
	page.Focus("#person", "")
	page.Keys(" ")
	page.Shot("control-intruder")
	page.Type("#pace", "1\n")
	page.See("#end", "")

	page.Visit(link)
	for _, step := range []string{"lure", "discover", "check_health", "persist"} {
		page.Press(fmt.Sprintf(`[data-step=%q]`, step), "")
	}
	page.See(`[data-step="as-clerk"]`, "")
	page.Press("#hold", "")
	inEveryWindow(page, "intruder-choice")
	analyst.expect("POST /api/tools/isolate_host", `{"host_id": "ws01"}`, http.StatusOK, `"ok":true`)
	page.Press(`[data-step="as-engineer"]`, "")
	page.See("#steps", "stalled")
	page.Until(`document.querySelectorAll("[data-step]").length === 1`)
	page.Press(`[data-step="as-clerk"]`, "")
	page.See("#move", "Every way on is blocked")
	inEveryWindow(page, "intruder-blocked")
	analyst.expect("POST /api/tools/submit_report", `{"summary_json": {}}`, http.StatusOK, "")
	page.See("#move", "did not reach its objective")
	page.Eval(fmt.Sprintf("fetch(%q)", room.invite(1, "Max", "intruder").link()))
	page.See("#connection", "opened the link of Max")
}
