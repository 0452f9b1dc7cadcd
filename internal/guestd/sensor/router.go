package sensor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"labctl.invalid/labctl.git/internal/guest"
	"labctl.invalid/labctl.git/internal/guestd/ecs"
)

// WatchFlows reports the firewall's lines in the kernel's log until ctx ends.
func WatchFlows(ctx context.Context, report func(ecs.Event)) error {
	kmsg, err := os.Open("/dev/kmsg")
	if err != nil {
		return err
	}
	defer kmsg.Close()
	defer context.AfterFunc(ctx, func() { kmsg.Close() })()
	if _, err := kmsg.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	record := make([]byte, 8192)
	for {
		n, err := kmsg.Read(record)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, syscall.EPIPE): // The ring overtook this reader.
		case err != nil:
			return fmt.Errorf("reading the kernel's log: %w", err)
		default:
			if event := flowEvent(string(record[:n]), time.Now()); event != nil {
				report(event)
			}
		}
	}
}

func flowEvent(record string, now time.Time) ecs.Event {
	_, message, _ := strings.Cut(record, ";")
	// An ICMP error quotes the packet that caused it, in brackets.
	message, _, _ = strings.Cut(message, "[")
	words := strings.Fields(message)
	if len(words) == 0 || (words[0] != guest.FlowAllowed && words[0] != guest.FlowDenied) {
		return nil
	}
	event := ecs.New(now, "network", "network", words[0])
	event.Succeeded(words[0] == guest.FlowAllowed)
	for _, word := range words[1:] {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "SRC":
			event.Source(value)
		case "DST":
			event["destination.ip"] = value
		case "PROTO":
			event["network.transport"] = strings.ToLower(value)
		case "SPT":
			event["source.port"], _ = strconv.Atoi(value)
		case "DPT":
			event["destination.port"], _ = strconv.Atoi(value)
		}
	}
	return event
}

var queryPattern = regexp.MustCompile(`: query\[([^\]]+)\] (.+) from (\S+)$`)

// DNSEvent reads a line of dnsmasq's log. It returns nil unless that is a query.
func DNSEvent(line string, now time.Time) ecs.Event {
	m := queryPattern.FindStringSubmatch(line)
	if m == nil {
		return nil
	}
	event := ecs.New(now, "dns", "network", "dns_query")
	event.Source(m[3])
	// Only labctl's read-back of a block asks from the router itself.
	event.Housekeeping(m[3] == "127.0.0.1")
	event["dns.question.type"], event["dns.question.name"] = m[1], strings.ToLower(m[2])
	return event
}
