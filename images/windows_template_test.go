package images

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
	"labctl.invalid/labctl.git/inventory"
)

func TestAnEvaluationIsActivatedAndStaysSoThroughSysprep(t *testing.T) {
	s, dir, files := newWindowsSite(t), t.TempDir(), shippedRecipe(inventory.Windows2022)
	must(t, files.write(dir))
	t.Setenv("ProgramFiles", dir)
	mustWrite(t, filepath.Join(dir, "Cloudbase Solutions/Cloudbase-Init/conf/Unattend.xml"), "")
	// The recipe's own list, less the script that needs Windows' access control types.
	var scripts []string
	for _, match := range regexp.MustCompile(`\$\{path.root\}/(\w+\.ps1)`).FindAllStringSubmatch(string(files["windows.pkr.hcl"]), -1) {
		if match[1] != "install.ps1" {
			scripts = append(scripts, fmt.Sprintf("& '%s'", filepath.Join(dir, match[1])))
		}
	}
	for _, c := range []struct {
		name, channel, activate string
		internet                bool
		want                    []string
		failure                 string
	}{
		{"online", "TIMEBASED_EVAL", "true", true, []string{"activate"}, ""},
		{"offline", "TIMEBASED_EVAL", "true", false, nil, "HRESULT 0x80072ee7"},
		{"declined", "TIMEBASED_EVAL", "false", false, []string{"rearm"}, ""},
		{"volume", "VOLUME_MAK", "true", true, []string{"rearm"}, ""},
	} {
		guest := windowsGuest{site: s, host: &inventory.Host{Name: c.name}}
		s.set(c.name, fmt.Sprintf(`{"Internet": %t, "License": {"Description": "Windows(R) Operating System, %s channel", "LicenseStatus": 2}}`, c.internet, c.channel))
		mustWrite(t, guest.path("C/Windows/Temp/labctl-bootstrap.log"), "")
		err := runPowerShell(t, guest, fmt.Sprintf("$env:ACTIVATE = '%s'; $null = New-PSDrive E FileSystem '%s/cd'; %s", c.activate, dir, strings.Join(scripts, "; ")))
		if c.failure != "" {
			wantError(t, err, c.failure)
		} else if err != nil {
			t.Errorf("%s: %v", c.name, err)
		}
		got := slices.DeleteFunc(s.changes(c.name), func(change string) bool { return change != "activate" && change != "rearm" })
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the licence went through %q, want %q", c.name, got, c.want)
		}
	}
}

// sysmonFilter is the element of sysmon.xml for one kind of event.
type sysmonFilter struct {
	XMLName xml.Name
	OnMatch string `xml:"onmatch,attr"`
	Rules   []struct {
		XMLName   xml.Name
		Condition string `xml:"condition,attr"`
		Value     string `xml:",chardata"`
	} `xml:",any"`
}

// keeps follows Sysmon's manual for rules that are joined by "or".
func (f sysmonFilter) keeps(event map[string]any) bool {
	conditions := map[string]func(string, string) bool{
		"is": strings.EqualFold, "begin with": strings.HasPrefix, "end with": strings.HasSuffix, "contains": strings.Contains,
	}
	for _, rule := range f.Rules {
		if conditions[rule.Condition](strings.ToLower(fmt.Sprint(event[rule.XMLName.Local])), strings.ToLower(rule.Value)) {
			return f.OnMatch == "include"
		}
	}
	return f.OnMatch == "exclude"
}

// sysmonKeeps reports whether the shipped configuration logs an event.
func sysmonKeeps(t *testing.T, id int, event map[string]any) bool {
	var config struct {
		Filtering struct {
			Groups []struct {
				Filter sysmonFilter `xml:",any"`
			} `xml:"RuleGroup"`
			Filters []sysmonFilter `xml:",any"`
		} `xml:"EventFiltering"`
	}
	must(t, xml.Unmarshal(shippedRecipe(inventory.Windows11)["cd/sysmon.xml"], &config))
	filters := config.Filtering.Filters
	for _, group := range config.Filtering.Groups {
		filters = append(filters, group.Filter)
	}
	kinds := map[int]string{1: "ProcessCreate", 7: "ImageLoad", 10: "ProcessAccess", 11: "FileCreate", 12: "RegistryEvent", 13: "RegistryEvent", 17: "PipeEvent"}
	return slices.ContainsFunc(filters, func(f sysmonFilter) bool { return f.XMLName.Local == kinds[id] && f.keeps(event) })
}

func TestSysmonKeepsTheEventsThatSigmaHQRecorded(t *testing.T) {
	const configurationChanged = 16 // which cannot be filtered
	lines, err := os.ReadFile(testenv.Shared(t, "sigma", "corpus", "regression.jsonl"))
	must(t, err)
	count := 0
	for line := range bytes.Lines(lines) {
		var recorded struct {
			Rule   string `json:"rule_path"`
			Events []struct {
				Event struct {
					System struct {
						Channel string
						EventID int
					}
					EventData map[string]any
				}
			}
		}
		must(t, json.Unmarshal(line, &recorded))
		for _, e := range recorded.Events {
			if system := e.Event.System; strings.Contains(system.Channel, "Sysmon") && system.EventID != configurationChanged {
				if count++; !sysmonKeeps(t, system.EventID, e.Event.EventData) {
					t.Errorf("event %d of %s would not be logged", system.EventID, recorded.Rule)
				}
			}
		}
	}
	if count == 0 {
		t.Error("the corpus has no Sysmon events")
	}
}

func TestSysmonKeepsAReadOfAnotherProcessButNoQuery(t *testing.T) {
	for access, want := range map[string]bool{"0x1010": true, "0x1FFFFF": true, "0x1000": false} {
		event := map[string]any{"SourceImage": `C:\Users\ann\a.exe`, "TargetImage": `C:\Windows\system32\lsass.exe`, "GrantedAccess": access}
		if got := sysmonKeeps(t, 10, event); got != want {
			t.Errorf("access with %s: kept is %t", access, got)
		}
	}
}
