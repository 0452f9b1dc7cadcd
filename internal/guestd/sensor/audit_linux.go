package sensor

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"syscall"
	"time"

	libaudit "github.com/elastic/go-libaudit/v2"
	"github.com/elastic/go-libaudit/v2/auparse"
	"github.com/elastic/go-libaudit/v2/rule"
	"github.com/elastic/go-libaudit/v2/rule/flags"

	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

// auditRules returns the kernel's rules in auditctl's syntax. The first that
// matches gives an event its key. Folders that this system lacks are left out.
func auditRules() []string {
	rules := []string{
		"-a always,exit -F arch=b64 -S execve,execveat -F success=1 -k " + keyExec,
		"-a always,exit -F arch=b32 -S execve,execveat -F success=1 -k " + keyExec,
	}
	watch := func(permission, key string, dirs ...string) {
		for _, dir := range dirs {
			if _, err := os.Stat(dir); err == nil {
				rules = append(rules, fmt.Sprintf("-w %s -p %s -k %s", dir, permission, key))
			}
		}
	}
	watch("r", keyRead, "/srv/restricted")
	watch("w", keyWrite, "/etc", "/home", "/root", "/srv", "/tmp", "/var/tmp", "/var/spool", "/usr/local")
	return rules
}

// WatchAudit makes this process the kernel's audit daemon, in place of any
// rules that were loaded, and reports processes, files and logons until ctx
// ends. It calls ready once nothing can be missed.
func WatchAudit(ctx context.Context, ready func(), report func(ecs.Event)) error {
	client, err := libaudit.NewAuditClient(nil)
	if err != nil {
		return fmt.Errorf("opening the kernel's audit socket: %w", err)
	}
	defer client.Close()
	if err := loadRules(client); err != nil {
		return fmt.Errorf("setting up kernel audit: %w", err)
	}
	events, err := libaudit.NewReassembler(64, time.Second, newTranslator(liveSystem{}, report))
	if err != nil {
		return err
	}
	failed := make(chan error, 1)
	go func() { failed <- receive(client, events) }()
	ready()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case err = <-failed:
		case <-ticker.C:
			err = events.Maintain()
		}
	}
	return fmt.Errorf("reading kernel audit: %w", err)
}

func loadRules(client *libaudit.AuditClient) error {
	if _, err := client.DeleteRules(); err != nil {
		return err
	}
	for _, text := range auditRules() {
		parsed, err := flags.Parse(text)
		if err != nil {
			return fmt.Errorf("%s: %w", text, err)
		}
		wire, err := rule.Build(parsed)
		if err == nil {
			err = client.AddRule(wire)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", text, err)
		}
	}
	// Records may overtake the reply to SetPID, so it is not awaited.
	return errors.Join(
		client.SetBacklogLimit(8192, libaudit.WaitForReply),
		client.SetEnabled(true, libaudit.WaitForReply),
		client.SetPID(libaudit.NoWait),
	)
}

func receive(client *libaudit.AuditClient, events *libaudit.Reassembler) error {
	for {
		raw, err := client.Receive(false)
		switch {
		case errors.Is(err, syscall.EINTR) || errors.Is(err, syscall.ENOBUFS):
		case err != nil:
			return err
		case raw.Type == syscall.NLMSG_ERROR:
			if err := libaudit.ParseNetlinkError(raw.Data); err != nil {
				return fmt.Errorf("becoming the audit daemon (is auditd running?): %w", err)
			}
		case raw.Type >= auparse.AUDIT_USER_AUTH && raw.Type != auparse.AUDIT_REPLACE:
			if err := events.Push(raw.Type, raw.Data); err != nil {
				log.Printf("skipping an audit record of type %v: %v", raw.Type, err)
			}
		}
	}
}
