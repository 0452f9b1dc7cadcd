package sensor

import (
	"os"
	"testing"

	"github.com/elastic/go-libaudit/v2/rule"
	"github.com/elastic/go-libaudit/v2/rule/flags"
)

func TestAuditRulesCompile(t *testing.T) {
	for _, text := range auditRules() {
		parsed, err := flags.Parse(text)
		if err == nil {
			_, err = rule.Build(parsed)
		}
		if err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestLiveSystemReadsProc(t *testing.T) {
	self, _ := os.Executable()
	if p, ok := (liveSystem{}).process(os.Getpid()); !ok || p.executable != self || p.ppid != os.Getppid() {
		t.Errorf("got %+v, want this process", p)
	}
}
