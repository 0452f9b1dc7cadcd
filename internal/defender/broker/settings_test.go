package broker

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestStoredPricesAreRead(t *testing.T) {
	prices, err := LoadPrices("testdata/prices-v1.yaml")
	must(t, err)
	for model, want := range map[string]Price{"small-1.5": {2, 2, 2, 2, 10}, "vendor/large": {4, 0.4, 5, 8, 20}} {
		if got, err := prices.Of(model); err != nil || *got != want {
			t.Errorf("%s: got %v and %v", model, got, err)
		}
	}
	if _, err := prices.Of("small-1.6"); err == nil || !strings.Contains(err.Error(), `did you mean "small-1.5"`) {
		t.Errorf("got %v", err)
	}
	large, _ := prices.Of("vendor/large")
	used := anthropicUsage(usage{}, gjson.Parse(`{"input_tokens": 1000000, "cache_read_input_tokens": 10000000, "output_tokens": 100000,
		"cache_creation_input_tokens": 3000000, "cache_creation": {"ephemeral_1h_input_tokens": 1000000}}`))
	if got := large.of(used); got != 4+4+2*5+8+2 || used.input != 14_000_000 {
		t.Errorf("%+v costs $%v", used, got)
	}
}

func TestBadPricesAreRefusedWithTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"version: 2\nrates: []":                                     "have version 2",
		"models: {a: {input: 1, output: 1}}":                        "version",
		"version: 1\nmodels:\n  a.1:\n    input: -1\n    output: 1": "prices.yaml:4: models.a.1.input: got -1",
		"version: 1\nmodels:\n  a: {input: 1}":                      "prices.yaml:3: models.a",
		"version: 1\nmodels:\n  a: {input: 1, output: NaN}":         "prices.yaml:3: models.a.output",
	} {
		path := filepath.Join(t.TempDir(), "prices.yaml")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		if _, err := LoadPrices(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAnAddressIsTakenAsEitherFamilysClientsTakeIt(t *testing.T) {
	for address, want := range map[string]string{
		"https://models.test":            "/v1/chat/completions /v1/messages",
		"https://models.test/v1/":        "/v1/chat/completions /v1/messages",
		"https://models.test/beta/other": "/beta/other/chat/completions /beta/other/v1/messages",
	} {
		p, err := NewProvider(address, "", "m", "key")
		must(t, err)
		if got := strings.ReplaceAll(p.endpoint(chatCompletions)+" "+p.endpoint(anthropicMessages), "https://models.test", ""); got != want {
			t.Errorf("%s: got %s", address, got)
		}
	}
	for model, want := range map[string]string{"claude-x": Anthropic, "anthropic/claude-x": OpenAI} {
		if p, _ := NewProvider("https://models.test", "", model, ""); p.API != want {
			t.Errorf("%s: got %q", model, p.API)
		}
	}
}

func TestABadAddressIsRefusedWithoutItsSecrets(t *testing.T) {
	for address, want := range map[string]string{
		"models.test/secret": "want a URL", "https://me:secret@models.test": "leave out", "https://models.test?key=secret": "leave out", "http://models.test": "needs https",
	} {
		if _, err := NewProvider(address, "", "m", "secret"); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}
