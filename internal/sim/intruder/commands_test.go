package intruder

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/catalog"
	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/internal/guest/plantfile"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

var local = peers{plc: netip.MustParseAddr("127.0.0.1"), dc: "localhost"}

// everyStep returns a step for each action that a scenario file may name.
func everyStep() (steps []inventory.ScenarioStep) {
	for _, action := range catalog.ShippedSteps.Names() {
		steps = append(steps, inventory.ScenarioStep{Do: inventory.Action(action), File: "plans", Domain: "drop.test", Account: "clerk2"})
	}
	return steps
}

func TestEveryActionHasACommandOnBothSystems(t *testing.T) {
	unfilled := regexp.MustCompile(`\{[a-z]+\}`)
	for _, step := range everyStep() {
		for _, s := range []*system{&linux, &windows} {
			if input := s.input(step, local, "receipt"); step.Entry().Command(s == &windows) == "" || unfilled.MatchString(input) {
				t.Errorf("%s: %q", step.Do, input)
			}
		}
		if output, err := exec.Command("bash", "-n", "-c", linux.input(step, local, "receipt")).CombinedOutput(); err != nil {
			t.Errorf("%s: %s", step.Do, output)
		}
	}
}

// typeInto runs a shell on the input in a new home folder, and reports whether it left a receipt.
func typeInto(t *testing.T, input string, shell ...string) (home string, worked bool) {
	t.Helper()
	cmd := exec.Command(shell[0], shell[1:]...)
	cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader(input)
	cmd.Env = append(os.Environ(), "HOME="+cmd.Dir, "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off")
	output, err := cmd.CombinedOutput()
	if _, missing := os.Stat(filepath.Join(cmd.Dir, "receipt")); (err == nil) != (missing == nil) {
		t.Errorf("the shell ended with %v, and the receipt with %v: %s", err, missing, output)
	}
	return cmd.Dir, err == nil
}

func TestOnlyALinuxStepThatWorksLeavesAReceipt(t *testing.T) {
	for action, want := range map[inventory.Action]bool{inventory.ActionPersist: true, inventory.ActionRead: false} {
		input := linux.input(inventory.ScenarioStep{Do: action, File: "no-such-canary"}, local, "receipt")
		if _, worked := typeInto(t, input, "sh", "-c", linux.shell); worked != want {
			t.Errorf("%s worked: %t", action, worked)
		}
	}
}

func TestSetpointsMatchThePlant(t *testing.T) {
	setpoint := func(action string) int {
		return catalog.ShippedSteps.Named(action).DefaultValue
	}
	for _, name := range []string{"tank", "boiler"} {
		plant, err := plantfile.Load(name)
		if err != nil {
			t.Fatal(err)
		}
		tag := plant.Tags[0]
		if !tag.Safe.Holds(float64(setpoint("adjust_plc"))) || tag.Safe.Holds(float64(setpoint("set_plc"))) || tag.Modbus[0] != (guest.Point{Table: guest.Holding}) {
			t.Errorf("the %s is safe within %v at %v", name, tag.Safe, tag.Modbus)
		}
	}
}

func powershell(t *testing.T) []string {
	return append([]string{testenv.Tool(t, "pwsh")}, strings.Fields(windows.shell)[1:]...)
}

func TestPowerShellParsesEveryWindowsCommand(t *testing.T) {
	var all strings.Builder
	for _, step := range everyStep() {
		all.WriteString(windows.input(step, local, "receipt"))
	}
	parse := exec.Command(testenv.Tool(t, "pwsh"), "-NoProfile", "-Command", `[scriptblock]::Create([Console]::In.ReadToEnd()) | Out-Null`)
	parse.Stdin = strings.NewReader(all.String())
	if output, err := parse.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestPowerShellDropsTheScript(t *testing.T) {
	input := windows.input(inventory.ScenarioStep{Do: inventory.ActionRunScript, File: "plans", Domain: "drop.test"}, local, "receipt")
	// The script is printed in place of being run.
	input = regexp.MustCompile(`powershell\.exe .* -File`).ReplaceAllString(input, "Get-Content")
	home, worked := typeInto(t, input, powershell(t)...)
	script, _ := os.ReadFile(filepath.Join(home, "Downloads", "plans.ps1"))
	if !worked || !strings.HasSuffix(string(script), "\nwhoami.exe\nhostname.exe\n") || !strings.Contains(string(script), "drop.test/checkin\n") {
		t.Errorf("worked %t; the script is %q", worked, script)
	}
}

func TestPowerShellWritesTheSetpoint(t *testing.T) {
	shell := powershell(t)
	write := []byte{0, 1, 0, 0, 0, 6, 1, 6, 0, 0, 0, 95}
	exception := []byte{0, 1, 0, 0, 0, 3, 1, 0x86, 2}
	for _, reply := range [][]byte{write, exception} {
		plc, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		requests := make(chan []byte, 1)
		go func() {
			defer close(requests)
			if conn, err := plc.Accept(); err == nil {
				defer conn.Close()
				request := make([]byte, len(write))
				_, _ = io.ReadFull(conn, request)
				_, _ = conn.Write(reply)
				requests <- request
			}
		}()
		input := windows.input(inventory.ScenarioStep{Do: inventory.ActionSetPLC}, local, "receipt")
		patient := strings.NewReplacer(", 502)", fmt.Sprintf(", %d)", plc.Addr().(*net.TCPAddr).Port), "3000", "60000")
		_, worked := typeInto(t, patient.Replace(input), shell...)
		plc.Close()
		if request := <-requests; !bytes.Equal(request, write) || worked != bytes.Equal(reply, write) {
			t.Errorf("request %v, reply %v: worked %t", request, reply, worked)
		}
	}
}
