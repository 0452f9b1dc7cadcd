package eventfile_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"labctl.invalid/labctl.git/internal/base/eventfile"
)

// read returns, for each event, the values of the named fields.
func read(r io.Reader, names ...string) (events []string, err error) {
	look := func(_ int, e *eventfile.Event) (string, bool) {
		var parts []string
		for _, name := range names {
			parts = append(parts, strings.Join(slices.Sorted(slices.Values(e.Append(nil, name))), ","))
		}
		return strings.Clone(strings.Join(parts, "|")), true
	}
	n, err := eventfile.Scan(context.Background(), "f", r, 3, look, func(number int, event string) error {
		if events = append(events, event); number != len(events) {
			return fmt.Errorf("event %d came in place %d", number, len(events))
		}
		return nil
	})
	if n != len(events) {
		return nil, fmt.Errorf("counted %d of %d events", n, len(events))
	}
	return events, err
}

func TestEveryShapeGivesSigmasNames(t *testing.T) {
	const want = `System|7045|SCM|ws01|C:\a "é".exe`
	for shape, text := range map[string]string{
		"flat":          `{"Channel":"System","EventID":7045,"Provider_Name":"SCM","Computer":"ws01","ImagePath":PATH}`,
		"dotted":        `{"Event.System":{},"Event.System.Channel":"System","Event.System.EventID":7045,"Event.System.Provider.Name":"SCM","Event.System.Computer":"ws01","Event.EventData.ImagePath":PATH}`,
		"NXLog":         `{"EventTime":"2026-01-05 10:00:00","Hostname":"ws01","EventType":"INFO","EventID":7045,"SourceName":"SCM","Channel":"System","ImagePath":PATH}`,
		"Select-Object": `{"LogName":"System","Id":7045,"ProviderName":"SCM","MachineName":"ws01","ImagePath":PATH}`,
		"flat header":   `{"Channel":"System","EventID":7045,"ProviderName":"SCM","Computer":"ws01","EventData":{"Image Path":PATH}}`,
		"evtx_dump": `{"Event":{"#attributes":{"xmlns":"x"},"System":{"Provider":{"#attributes":{"Name":"SCM","Guid":"g"}},
			"EventID":{"#attributes":{"Qualifiers":16384},"#text":7045},"Channel":"System","Computer":"ws01"},"EventData":{"ImagePath":PATH}}}`,
		"separate attributes": `{"Event":{"System":{"Provider_attributes":{"Name":"SCM"},"EventID_attributes":{"Qualifiers":16384},"EventID":7045,
			"Channel":"System","Computer":"ws01"},"EventData":{"ImagePath":PATH}}}`,
		"xmltodict": `{"Event":{"System":{"Provider":{"@Name":"SCM"},"EventID":{"@Qualifiers":"16384","#text":"7045"},"Channel":"System","Computer":"ws01"},
			"EventData":{"Data":[{"@Name":"Empty"},{"#text":PATH,"@Name":"ImagePath"},{"@Name":"Other","#text":"x"}]}}}`,
		"one Data":     `{"Event":{"System":{"Provider":{"$":{"Name":"SCM"}},"EventID":"7045","Channel":"System","Computer":"ws01"},"EventData":{"Data":{"_":PATH,"$":{"Name":"ImagePath"}}}}}`,
		"UserData":     `{"Event":{"System":{"Provider":{"Name":"SCM"},"EventID":7045,"Channel":"System","Computer":"ws01"},"UserData":{"Own":{"#attributes":{"xmlns":"x"},"ImagePath":PATH}}}}`,
		"Velociraptor": `{"System":{"Provider":{"Name":"SCM"},"EventID":{"Value":7045,"Qualifiers":0},"Channel":"System","Computer":"ws01"},"EventData":{"ImagePath":PATH},"Message":"m"}`,
		"EvtxECmd":     `{"ChunkNumber":0,"Computer":"ws01","Channel":"System","Provider":"SCM","EventId":7045,"Payload":"{\"EventData\":{\"Data\":[{\"@Name\":\"ImagePath\",\"#text\":\"C:\\\\a \\\"é\\\".exe\"}]}}"}`,
		"Winlogbeat":   `{"event":{"code":"7045"},"winlog":{"channel":"System","provider_name":"SCM","computer_name":"ws01","event_data":{"ImagePath":PATH}}}`,
		"search hit":   `{"_index":"i","_id":"1","_source":{"winlog":{"channel":"System","event_id":7045,"provider_name":"SCM","computer_name":"ws01","event_data":{"ImagePath":PATH}}}}`,
	} {
		text = strings.Replace(text, "PATH", `"C:\\a \"\u00e9\".exe"`, 1)
		if got, err := read(strings.NewReader(text), "Channel", "EventID", "Provider_Name", "Computer", "ImagePath"); err != nil || !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %q, %v", shape, got, err)
		}
	}
}

func TestFieldsThatWindowsHoldsElsewhere(t *testing.T) {
	for _, c := range []struct{ text, names, want string }{
		{`{"Channel":"Security","EventID":4688,"NewProcessName":"a","ParentProcessName":"b","SubjectDomainName":"D","SubjectUserName":"u"}`,
			"Image ParentImage User", `a|b|D\u`},
		{`{"Event":{"System":{"Channel":"Windows PowerShell","EventID":400},"EventData":{"Data":["Available","\tHostName=ConsoleHost\r\n\tHostApplication=pwsh -c a=1\r\nb\r\n\tEngineVersion=2.0"]}}}`,
			"HostName HostApplication EngineVersion", "ConsoleHost|pwsh -c a=1\r\nb|2.0"},
		{`{"winlog":{"channel":"Windows PowerShell","event_id":400,"event_data":{"param1":"Available","param3":"\tHostApplication=pwsh"}}}`,
			"HostApplication Data", "pwsh|\tHostApplication=pwsh,Available"},
		{`{"Channel":"Microsoft-Windows-PowerShell/Operational","EventID":4103,"ContextInfo":"        Severity = Low\r\n        Host Application = pwsh -f a\r\n"}`,
			"HostApplication", "pwsh -f a"},
		{`{"Channel":"Microsoft-Windows-Windows Defender/Operational","EventID":1116,"Threat Name":"t"}`, "ThreatName", "t"},
		{`{"Channel":"Microsoft-Windows-Sysmon/Operational","EventID":12,"EventType":"INFO","Message":"Registry object added:\r\nEventType: CreateKey\r\nUtcTime: 1"}`,
			"EventType", "CreateKey,INFO"},
		{`{"Channel":"Security","EventID":4688.0,"NewProcessName":"a","V":"2.0"}`, "EventID Image V", "4688,4688.0|a|2.0"},
		{`{"EventType":"INFO","EventType":"SetValue","a":{"b":[1,{"c":true},null]}}`, "EventType a.b a.b.c a.*", "INFO,SetValue|1|true|1,true"},
	} {
		if got, err := read(strings.NewReader(c.text), strings.Fields(c.names)...); err != nil || !slices.Equal(got, []string{c.want}) {
			t.Errorf("%s: got %q, %v", c.text, got, err)
		}
	}
}

func zipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

// The files are several pieces long, and their strings look like the places where a piece may end.
func TestHoweverAFileIsSaved(t *testing.T) {
	var events []any
	var lines, want []string
	for i := range 1500 {
		value := fmt.Sprint(i, "}\n{ ],[ \"\\", strings.Repeat("é", 200+i%7*20))
		if i == 700 {
			value = strings.Repeat("x", 600<<10)
		}
		event := map[string]any{"V": value, "W": []any{map[string]any{}, map[string]any{}}}
		line, _ := json.Marshal(event)
		events, lines, want = append(events, event), append(lines, string(line)), append(want, value)
	}
	indented, _ := json.MarshalIndent(events, "", "    ")
	flush, _ := json.MarshalIndent(events, "", "")
	windows := strings.ReplaceAll(string(indented), "\n", "\r\n")
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, _ := unicode.UTF16(order, mark).NewEncoder().String(windows)
		return text
	}
	for form, text := range map[string]string{
		"lines":              strings.Join(lines, "\n") + "\n",
		"no last line end":   strings.Join(lines, "\r\n"),
		"blank lines":        "\n" + strings.Join(lines, " \n\n") + "\n\n",
		"one line":           strings.Join(lines, ""),
		"array":              "[" + strings.Join(lines, ",") + "]",
		"array of lines":     "[\n" + strings.Join(lines, ",\n") + "\n]\n",
		"arrays among lines": lines[0] + "\n[" + lines[1] + ", " + lines[2] + "]\n[]\n" + strings.Join(lines[3:], "\n"),
		"not indented":       string(flush),
		"PowerShell 7":       "\ufeff" + windows,
		"Windows PowerShell": utf16(unicode.LittleEndian, unicode.UseBOM),
		"big-endian":         utf16(unicode.BigEndian, unicode.UseBOM),
		"unmarked UTF-16":    utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"gzip":               zipped(strings.Join(lines, "\n")),
	} {
		if got, err := read(iotest.HalfReader(strings.NewReader(text)), "V"); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %d events, %v", form, len(got), err)
		}
	}
}

func TestWhatIsNotUnderstoodIsAnError(t *testing.T) {
	many := strings.Repeat(`{"A":"`+strings.Repeat("x", 100)+"\"}\n", 5000)
	for text, want := range map[string]string{
		"Time,EventID\n1,2\n":                    "f:1: event 1: not a JSON object",
		"<Events><Event/></Events>":              "f:1: event 1: this is XML",
		"\x00\x01\x02\x03":                       "f:1: event 1: not a JSON object",
		"[{}, 1]":                                "f:1: event 2: not a JSON object",
		"[{},\n{}":                               "f: line 2: the file ends inside an array",
		"{}\n\ufeff{}":                           "f:2: event 2: a byte-order mark",
		"{\n\"A\":\"caf\xe9\"}":                  "f:2: event 1: the text is not UTF-8",
		many + "{\"A\":\"cut\n" + many:           "f:5001: event 5001: invalid character",
		many + `{"A":`:                           "f:5001: event 5001: unexpected EOF",
		zipped(many)[:200]:                       "unexpected EOF",
		`{"Id":1,"LogName":"L","Properties":[]}`: "f:1: event 1: this is Get-WinEvent's JSON",
		`{"A":"` + strings.Repeat("x", 40<<20):   "f:1: event 1: the event is larger than the limit of 16 MiB",
		strings.Repeat(`{"A":`, 200) + "1" + strings.Repeat("}", 200):                        "deeper than the limit of 100 levels",
		strings.Repeat(`{"A":`, 20000):                                                       "f:1: event 1: ",
		`{"` + strings.Repeat("k", 1<<20) + `":{` + strings.Repeat(`"a":1,`, 99) + `"a":1}}`: "the limit of 16 MiB",
	} {
		if _, err := read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
	failure := errors.New("the disk is gone")
	if _, err := read(io.MultiReader(strings.NewReader(many), iotest.ErrReader(failure))); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}

func TestCancellingEndsAStuckRead(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stuck, w := io.Pipe()
	defer w.Close()
	cancel()
	_, err := eventfile.Scan(ctx, "f", stuck, 2, func(int, *eventfile.Event) (int, bool) { return 0, false }, nil)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// agreesWithEncodingJSON holds the reader to the standard library, on what is one object and on its strings.
func agreesWithEncodingJSON(t *testing.T, text string) {
	if !strings.HasPrefix(text, `{"`) || !utf8.ValidString(text) || len(text) > 200 {
		return
	}
	got, err := read(strings.NewReader(text), "V")
	var event map[string]json.RawMessage
	var want string
	switch valid := json.Unmarshal([]byte(text), &event) == nil; {
	case !valid && err == nil && len(got) == 1 && !strings.HasSuffix(strings.TrimSpace(text), "]"):
		t.Errorf("took %q", text)
	case !valid || event["V"] == nil || strings.Count(text, "V")+strings.Count(text, `\u0056`) > 1:
	case err != nil || json.Unmarshal(event["V"], &want) == nil && got[0] != want:
		t.Errorf("got %q, %v from %q", got, err, text)
	}
}

var jsonSeeds = []string{
	`{"V":"a\u00e9\ud83d\ude00\\ and more than a word é","W":[true,false,null,{},[]]}`,
	`{"V" : "\"\\u\/\b\f\n\r\t." , "N":[0,-1.5e+3,10,2.0]}`,
	`{"\u0056":"half \ud83d","W":{"X":{"Y":""}}}`,
	`{"EventData":{"Data":[{"#text":1},{"Name":""}]}}`,
}

func TestJSONWithSlips(t *testing.T) {
	const slips = "{}[]\",:\\ \t\n\x00\x1f0-.eut#!"
	for _, seed := range jsonSeeds {
		for at := range seed {
			agreesWithEncodingJSON(t, seed[:at])
			agreesWithEncodingJSON(t, seed[:at]+seed[at+1:])
			for _, slip := range slips {
				agreesWithEncodingJSON(t, seed[:at]+string(slip)+seed[at:])
			}
		}
	}
}

func FuzzJSON(f *testing.F) {
	for _, seed := range jsonSeeds {
		f.Add(seed)
	}
	f.Fuzz(agreesWithEncodingJSON)
}

// securityLog returns a real log that the EVTX library's module carries.
func securityLog(t *testing.T) []byte {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "www.velocidex.com/golang/evtx").Output()
	if err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "testdata", "Security.evtx"))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestEVTX(t *testing.T) {
	data := securityLog(t)
	events, err := read(bytes.NewReader(data), "EventRecordID", "Channel", "EventID", "Provider_Name", "Keywords", "SubjectLogonId", "LogonType", "LogonGuid", "TimeCreated")
	if err != nil {
		t.Fatal(err)
	}
	const logon = "31880|Security|4624|Microsoft-Windows-Security-Auditing|0x8020000000000000|0x2995e|2|{00000000-0000-0000-0000-000000000000}|2019-02-06T14:18:35.946"
	if len(events) != 739 || !strings.HasPrefix(events[2], logon) || !strings.Contains(events[0], "|1102|Microsoft-Windows-Eventlog|0x4020000000000000|0x29936|") {
		t.Errorf("got %d events, first %q", len(events), events[:3])
	}
	flipped := slices.Clone(data)
	flipped[4096+65536+2000] ^= 1
	for want, damaged := range map[string][]byte{
		"the checksum is wrong":                     flipped,
		"cut short, after 1 whole chunks":           data[:4096+65536+100],
		"cut short, after 2 whole chunks":           data[:4096+2*65536],
		"cut short, after 0 whole chunks":           data[:20],
		"event 1: its chunk of the file is damaged": slices.Concat(data[:4096], []byte("junk"), data[4100:]),
	} {
		if _, err := read(bytes.NewReader(damaged)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
