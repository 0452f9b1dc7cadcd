package ledger_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/internal/ledger"
	"labctl.invalid/labctl.git/internal/testutil/ledgertest"
)

const storedTranscript = "testdata/transcript-v1"

func TestAStoredTranscriptIsReadAndWrittenAgainByteForByte(t *testing.T) {
	stored := read(t, storedTranscript, ledger.TranscriptFile)
	exchanges, err := ledger.ReadTranscript(storedTranscript, ledger.Digest(stored))
	must(t, err)
	if len(exchanges) != 3 || exchanges[0].Messages[2].ToolCalls[0].Name != "fetch_alert" || exchanges[2].InputTokens != 150 {
		t.Fatalf("got %+v", exchanges)
	}
	dir := t.TempDir()
	writer, err := ledger.CreateTranscript(dir)
	must(t, err)
	for _, exchange := range exchanges {
		exchange.Version, exchange.Seq = 0, 0
		must(t, writer.Append(exchange))
	}
	digest, err := writer.Close()
	must(t, err)
	if written := read(t, dir, ledger.TranscriptFile); !bytes.Equal(written, stored) || digest != ledger.Digest(stored) {
		t.Errorf("wrote %s with the digest %s", written, digest)
	}
}

func TestANewerTranscriptIsRefusedWithItsLine(t *testing.T) {
	dir, content := t.TempDir(), []byte("{\"v\":1}\n{\"v\":2,\"messages\":3}\n")
	must(t, os.WriteFile(filepath.Join(dir, ledger.TranscriptFile), content, 0o600))
	if _, err := ledger.ReadTranscript(dir, ledger.Digest(content)); err == nil || !strings.Contains(err.Error(), "line 2: format version 2 is newer") {
		t.Errorf("got %v", err)
	}
}

func TestVerifyChecksTheTranscript(t *testing.T) {
	stored := read(t, storedTranscript, ledger.TranscriptFile)
	for name, c := range map[string]struct {
		content  []byte
		exported bool
		want     string
	}{
		"intact":             {content: stored},
		"edited":             {content: bytes.Replace(stored, []byte("120"), []byte("121"), 1), want: "does not match the digest"},
		"cut short":          {content: stored[:len(stored)-20], want: "does not match the digest"},
		"removed":            {want: "reading the transcript that the ledger pins"},
		"left out by export": {exported: true},
		"added to an export": {content: []byte("{\"v\":1}\n"), exported: true, want: "does not match the digest"},
	} {
		epoch := ledgertest.New("a", "lane").Add(1, ledger.Controller, ledger.Cost{Metered: true, Transcript: ledger.Digest(stored)})
		if c.exported {
			epoch.Records[0].Start.Original = ledger.Digest(nil)
		}
		dir := ledgertest.Seal(t, t.TempDir(), epoch)
		if c.content != nil {
			must(t, os.WriteFile(filepath.Join(dir, "a", ledger.TranscriptFile), c.content, 0o600))
		}
		entries, err := ledger.Find(dir, trusted)
		must(t, err)
		switch sealed, err := entries[0].Verify(trusted, nil); {
		case (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want):
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		case err == nil && (sealed.Transcript != "") != (c.content != nil):
			t.Errorf("%s: the digest to read it with is %q", name, sealed.Transcript)
		}
	}
}
