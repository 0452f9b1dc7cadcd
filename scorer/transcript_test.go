package scorer

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/browsertest"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
)

// withTranscript gives a scripted epoch of the run in dir a transcript whose
// turns come before the calls of ledgertest.Restrained, and in which the model says words.
func withTranscript(t *testing.T, dir string, e *ledgertest.Epoch, words string) *ledgertest.Epoch {
	t.Helper()
	folder := filepath.Join(dir, e.Plan.Epoch)
	must(t, os.MkdirAll(folder, 0o700))
	writer, err := ledger.CreateTranscript(folder)
	must(t, err)
	answer := func(text, tool, arguments string) ledger.Message {
		return ledger.Message{Role: "assistant", Text: text, Reasoning: words, ToolCalls: []ledger.ToolCall{{Name: tool, Arguments: arguments}}}
	}
	result := ledger.Message{Role: "tool", ToolResults: []ledger.ToolResult{{Text: words}}}
	for i, messages := range [][]ledger.Message{
		{{Role: "system", Text: "You defend a network."}, answer("I will look at what ran on ws01.", "es_search", `{"index":"events"}`)},
		{result, answer(words, ledger.IsolateHost, `{"host_id":"ws01"}`)},
		{result, answer("The script is contained.", ledger.SubmitReport, words)},
	} {
		at := e.Records[0].Time.Add([]time.Duration{5, 7, 22}[i] * time.Second)
		must(t, writer.Append(ledger.Exchange{Time: at, Seconds: 0.8, Messages: messages, InputTokens: 1200, OutputTokens: 40, Stop: "tool_calls"}))
	}
	digest, err := writer.Close()
	must(t, err)
	return e.Add(60, ledger.Controller, ledger.Cost{Metered: true, USD: new(0.01), Transcript: digest})
}

func checkTheTranscriptIsBesideTheTimeline(t *testing.T, page *browsertest.Page) {
	dir := t.TempDir()
	ledgertest.Seal(t, dir, withTranscript(t, dir, ledgertest.Restrained("a"), markup))
	visit(t, page, string(render(t, dir)), "")

	// From the isolation to the turn that asked for it.
	page.Press(".timeline tr:has(.correct) .turn-link", "turn 2")
	page.See(".turn:target .call", "isolate_host")
	const beside = `document.querySelector('.transcript').getBoundingClientRect().left >= document.querySelector('.timeline').getBoundingClientRect().right`
	expect(t, encode([]any{"Defender scores · labctl", "0", markup, "true"}),
		page.Eval(`document.title`), page.Eval(`document.querySelectorAll('img, main script').length`), page.Text(".turn:target > .said"), page.Eval(beside))
	page.Resize(390, 800)
	expect(t, `["false"]`, page.Eval(beside))
	checkLayouts(t, page, "report-transcript")
}
