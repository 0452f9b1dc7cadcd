package yamlfile

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

type common struct {
	Name string `yaml:"name" required:"true"`
}

type sample struct {
	Common common         `yaml:",inline"`
	Mode   string         `yaml:"mode" enum:"fast,slow"`
	Wait   time.Duration  `yaml:"wait"`
	On     bool           `yaml:"on"`
	Share  float64        `yaml:"share"`
	Port   uint16         `yaml:"port"`
	Tags   []string       `yaml:"tags"`
	Counts map[string]int `yaml:"counts"`
	Next   *sample        `yaml:"next"`
}

func decodeSample(text string) (sample, error) {
	s := sample{Port: 80}
	doc, err := Decode("f.yaml", []byte(text), &s)
	if err == nil {
		err = doc.Err()
	}
	return s, err
}

func TestDecodeTakesLooseSpellings(t *testing.T) {
	got, err := decodeSample("x-base: &b {name: 007, mode: slow}\n<<: *b\nmode: FAST\nwait: 90\non: Yes\nshare: '0.5'\ntags: one\ncounts: {a: '010'}\nnext:\n")
	want := sample{common{"007"}, "fast", 90 * time.Second, true, 0.5, 80, []string{"one"}, map[string]int{"a": 10}, nil}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDecodeRefusals(t *testing.T) {
	bomb := "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("x-%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for _, c := range [][2]string{
		{"", "f.yaml:1: the file is empty"},
		{"- a", "f.yaml:1: got a list, want keys and values"},
		{"mode: fast", `f.yaml:1: the key "name" is missing`},
		{"name: a\n---\nname: b", "f.yaml:3: a second document"},
		{"name: a\nport: 70000", "f.yaml:2: port: got \"70000\": want a whole number from 0 to 65535"},
		{"name: a\nwait: -1s", "want a length of time"},
		{"name: a\nshare: NaN", "want a number"},
		{"name: a\ntags: [a, ~]", "tags[1]: got nothing"},
		{"name: a\ntags:\n- a\n- ' '", "f.yaml:4: tags[1]: the item is blank"},
		{"name: a\nnext:\n  name: [b]", "f.yaml:3: next.name: got a list"},
		{"name: a\ntags: [caf\xe9]", "f.yaml:2: the text is not UTF-8"},
		{"name: a\nmode: 'open", "f.yaml:2: "},
		{"name: a\nnext: &n {next: *n}", "deeper than the limit of 64"},
		{"tags: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "deeper than the limit of 64"},
		{bomb, "over the limit of 500000 values"},
		{strings.Repeat("#", MaxBytes+1), "limit of 4 MiB"},
	} {
		if _, err := decodeSample(c[0]); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.40q: got %v, want %s", c[0], err, c[1])
		}
	}
}

func TestReadRefusesALargeFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "large.yaml")
	if err := os.WriteFile(path, make([]byte, MaxBytes+1), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path); err == nil || !strings.Contains(err.Error(), "large.yaml: the file is larger") {
		t.Errorf("got %v", err)
	}
}

func TestSuggest(t *testing.T) {
	keys := []string{"name", "memory", "token_id", "roles"}
	for word, want := range map[string]string{"nmae": "name", "mem": "memory", "tokenId": "token_id", "role": "roles", "colour": ""} {
		if got := Suggest(word, keys); got != want {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}

func TestSchemaAgreesWithDecode(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema(sample{}, "sample")))
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("urn:sample", document) != nil {
		t.Fatal("the schema is not JSON: ", err)
	}
	compiled := compiler.MustCompile("urn:sample")
	for text, valid := range map[string]bool{
		`{"name": "a", "tags": "one", "port": "80", "wait": "5s", "x-any": 1}`: true,
		`{"name": "a", "next": {"name": "b"}, "counts": {"a": 1}}`:             true,
		`{"mode": "fast"}`:              false,
		`{"name": "a", "mode": "idle"}`: false,
		`{"name": "a", "port": "http"}`: false,
		`{"name": "a", "colour": 1}`:    false,
	} {
		value, _ := jsonschema.UnmarshalJSON(strings.NewReader(text))
		_, errDecode := decodeSample(text)
		if errSchema := compiled.Validate(value); (errSchema == nil) != valid || (errDecode == nil) != valid {
			t.Errorf("%s: schema %v, decode %v", text, errSchema, errDecode)
		}
	}
}
