package broker

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/testutil/modeltest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

func TestTheOfficialPythonClientsStreamAndCallTools(t *testing.T) {
	python := testenv.Tool(t, "python-with-model-clients")
	look := turn{Text: "I will look.", Calls: []modeltest.Call{{Name: "look", Arguments: `{"host": "ws01"}`}}}
	provider := modeltest.New(t, slices.Repeat([]turn{look, {Text: "All is quiet."}}, 6)...)
	r := open(t, provider.URL, modeltest.Key, Caps{Tokens: 100_000})
	clients := exec.CommandContext(t.Context(), python, "testdata/clients.py")
	clients.Env, clients.Stderr = append(r.Variables(r.url), "PATH=/usr/bin:/bin"), t.Output()
	output, err := clients.Output()
	if want := strings.Repeat("ws01 All is quiet.\n", 6) + strings.Repeat("402 budget_spent\n", 2); err != nil || string(output) != want {
		t.Fatalf("got %v and %q; the provider refused %q", err, output, provider.Refusals())
	}
	summary, exchanges := r.end(true)
	if input, output := provider.Tokens(); *summary.Cost.InputTokens != input || *summary.Cost.OutputTokens != output || summary.Cost.Estimated {
		t.Errorf("the broker counted %s, and the provider %d and %d", encode(summary.Cost), input, output)
	}
	var roles []string
	for _, exchange := range exchanges {
		for _, m := range exchange.Messages {
			roles = append(roles, m.Role)
		}
	}
	if !slices.Equal(roles, slices.Repeat([]string{"user", "assistant", "tool", "assistant"}, 6)) {
		t.Errorf("the transcript holds %v", roles)
	}
}
