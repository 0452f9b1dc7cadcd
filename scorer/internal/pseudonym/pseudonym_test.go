package pseudonym

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
)

func newMasker(key string) *Masker {
	m := New([]byte(key), []string{"verified"})
	m.AddNames("host", "ws01", "gw", "verified")
	m.AddNames("user", "jo.smith", "zoë")
	m.AddNames("name", "corp", "plant.acme")
	return m
}

func TestHidden(t *testing.T) {
	for text, private := range map[string]string{
		"WS01$ and old_ws01backup":                                       "ws01",
		`first\ngw, %20gw, の前gwで`:                                        "gw",
		"DC=corp,CORP\\jo.smith":                                         "corp|smith",
		"ZOË on db.plant.acme":                                           "zoë|plant|acme",
		"mail a.b@partner.org":                                           "a.b|partner",
		"https://cdn.vendor.com/x":                                       "cdn|vendor",
		"10.1.2.3:445, [fd00:9::1]:22":                                   "10.1.2|fd00",
		"ip:fd00:9::1: refused":                                          "fd00",
		"bc:24:11:aa:bb:cc":                                              "bc:24",
		"S-1-5-21-111-2222-333-500":                                      "-2222-",
		"ws01[.]office(.)zip and evil{.}Click":                           "ws01|office|zip|evil|click",
		"hxxp://drop.zip/a hxxps[://]cdn[.]vendor[.]com":                 "drop|zip|cdn|vendor",
		"ann[at]partner[dot]org, bob (at) firm (dot) org, cy[@]shop.org": "ann|partner|bob|firm|cy[|shop",
		`plant dot acme, vendor\.com, ann%40firm%2Eorg`:                  "plant|acme|vendor|ann|firm",
		"10[.]1[.]2[.]3:445 root[at]10.1.2[.]4 fd00[:]9[::]1":            "10[.]1[|10.1.2|fd00",
		"hxxp[://]admin:hunter2[@]files":                                 "hunter2",
		"logged on with Z-9x" + strings.Repeat("ab", 12):                 "abab",
		"sent labctl_" + strings.Repeat("Q", 26):                         "qqqq",
		"demo.eng." + strings.Repeat("cd", 32):                           "cdcd",
		"GET /join/" + strings.Repeat("Q", 26):                           "qqqq",
		"glpat-" + strings.Repeat("q", 20):                               "qqqq",
		"the password for jo is Winter2026!":                             "winter",
		"her password was reset to 'open sesame'":                        "open|sesame",
		"used the password Winter2026 twice":                             "winter",
		"**Password:** hunter, token  =>  abcdef":                        "hunter|abcdef",
		"<Password><Value>hunter</Value>":                                "hunter",
		"Cookie: a=first; session=second":                                "first|second",
		"Authorization: Token abcdef":                                    "abcdef",
		"net user jo hunter /add":                                        "hunter",
		`net use \\files\c$ /user:jo hunter`:                             "hunter",
		"echo 'jo:hunter' | chpasswd":                                    "hunter",
		"samba-tool user create jo hunter":                               "hunter",
		"ldapsearch -x -D jo -w hunter":                                  "hunter",
		"password=hunter2 ok":                                            "hunter2",
		`{"db_password": "two words"}`:                                   "two|words",
		`{\"token\":\"abcdef\"}`:                                         "abcdef",
		"tool --new-password hunter2":                                    "hunter2",
		"samba-tool --newpass=hunter2":                                   "hunter2",
		"sshpass -p hunter2 ssh":                                         "hunter2",
		"mysql -u root -phunter2":                                        "hunter2",
		"curl -u admin:hunter2 x":                                        "hunter2",
		"ftp://admin:hunter2@files/":                                     "hunter2",
		"Authorization: Bearer abcdef1":                                  "abcdef1",
		"Authorization: Basic YWJjOmQ=":                                  "ywjjomq",
		"$6$saltsalt$AbCdEfGh":                                           "saltsalt",
		"eyJhbGciOi.eyJzdWIiOi.c2ln":                                     "eyj",
		"AKIA" + strings.Repeat("X", 16):                                 "akia",
		"-----BEGIN EC PRIVATE KEY-----\nMHcC":                           "mhcc",
	} {
		got := newMasker("k").Text(text)
		for part := range strings.SplitSeq(private, "|") {
			if strings.Contains(strings.ToLower(got), part) {
				t.Errorf("%q became %q", text, got)
			}
		}
	}
}

func TestOrdinaryTextStays(t *testing.T) {
	for _, text := range []string{
		"verified", "a corporate gwynedd office", "labctl.process ran x.sh at 2026-03-02T09:00:06.5Z", "127.0.0.1 and ::1", "std::vector",
		"the password is weak, and the token was stolen", "Failed password for root", "net user /domain", "a dot product", "args[0] at (x)", "ls [:alpha:]",
		"mkdir -p Downloads", "password_reset", "T1204.002", "sha256:" + strings.Repeat("ab", 32),
	} {
		if got := newMasker("k").Text(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestStandInsAreKeyedAndKeepRelations(t *testing.T) {
	m := newMasker("k")
	host := m.Text("ws01")
	if host != newMasker("k").Text("ws01") || host == newMasker("other").Text("ws01") || !strings.HasPrefix(host, "host-") {
		t.Errorf("%s does not follow the key", host)
	}
	if got, want := m.Text("ws01.shop.test"), host+"."+m.Text("shop.test"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, spelling := range []string{"WS01", "Ws01", "wS01"} {
		if got := m.Text(spelling); got == host || !strings.EqualFold(got, host) {
			t.Errorf("%s became %s beside %s", spelling, got, host)
		}
	}
	subnet, _ := netip.MustParseAddr(m.Text("10.1.2.3")).Prefix(24)
	if a, b := m.Text("10.1.2.4"), m.Text("10.1.3.3"); a == m.Text("10.1.2.3") || !subnet.Contains(netip.MustParseAddr(a)) || subnet.Contains(netip.MustParseAddr(b)) {
		t.Errorf("%s and %s beside %s", a, b, subnet)
	}
}

func TestStructuredValues(t *testing.T) {
	value := struct{ Raw json.RawMessage }{json.RawMessage(`{"host":{"name":"stranger"},"Password":"hunter2","pin":{"secret":4711},` +
		`"args":["x","--token","opensesame","kept"],"api_key":"k3y-k3y-k3y","note":"stranger used k3y-k3y-k3y","counts":{"ws01":12345678901234567890}}`)}
	m := newMasker("k")
	m.Learn(&value)
	m.Mask(&value)
	for part, want := range map[string]bool{
		"stranger": false, "hunter2": false, "4711": false, "opensesame": false, "k3y": false, "ws01": false, "kept": true, ":12345678901234567890}": true,
	} {
		if strings.Contains(string(value.Raw), part) != want {
			t.Errorf("%s: want present = %v in %s", part, want, value.Raw)
		}
	}
}

func TestADefangedNameKeepsItsSpellingAndItsStandIn(t *testing.T) {
	m, texts := newMasker("k"), []string{"drop[.]zip", "drop.zip", "10[.]1[.]2[.]3", "10.1.2.3", "jo.smith[at]plant[.]acme", "jo.smith@plant.acme"}
	m.Learn(&texts)
	m.Mask(&texts)
	refang := strings.NewReplacer("[.]", ".", "[at]", "@")
	for i := 0; i < len(texts); i += 2 {
		if texts[i] == texts[i+1] || refang.Replace(texts[i]) != texts[i+1] {
			t.Errorf("got %s beside %s", texts[i], texts[i+1])
		}
	}
}

func TestAUserInASecretsPlaceInASentenceStaysAUser(t *testing.T) {
	m, texts := newMasker("k"), []string{"the password helpdesk1 chose", "helpdesk1"}
	m.Learn(&texts)
	m.AddNames("user", "helpdesk1")
	if m.Mask(&texts); !strings.HasPrefix(texts[1], "user-") || texts[0] != "the password "+texts[1]+" chose" {
		t.Errorf("got %q", texts)
	}
}
