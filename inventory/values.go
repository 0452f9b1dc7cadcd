package inventory

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Size is an amount of memory or disk in MiB.
type Size int

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([mgt])(?:i?b)?)?$`)

// UnmarshalText reads a number of MiB, or a number with M, G or T. As in
// Proxmox, those are powers of two however they are spelt.
func (s *Size) UnmarshalText(text []byte) error {
	m := sizePattern.FindStringSubmatch(strings.ToLower(string(text)))
	if m == nil {
		return errors.New("want a size such as 4G, 512M or 4096")
	}
	n, _ := strconv.ParseFloat(m[1], 64)
	n *= map[string]float64{"": 1, "m": 1, "g": 1 << 10, "t": 1 << 20}[m[2]]
	if n != math.Trunc(n) || n > 1<<30 {
		return errors.New("want a whole number of MiB, up to 1024T")
	}
	*s = Size(n)
	return nil
}

// MarshalText writes the size in MiB.
func (s Size) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%dM", int(s)), nil }

// Span is a run of numbers that includes both ends.
type Span struct{ First, Last int }

// Contains reports whether n lies in s.
func (s Span) Contains(n int) bool { return s.First <= n && n <= s.Last }

// String returns the span as files spell it.
func (s Span) String() string {
	if s.First == s.Last {
		return strconv.Itoa(s.First)
	}
	return fmt.Sprintf("%d-%d", s.First, s.Last)
}

// MarshalText implements [encoding.TextMarshaler].
func (s Span) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads "100-199" or a single number.
func (s *Span) UnmarshalText(text []byte) error {
	first, last, isRun := strings.Cut(string(text), "-")
	if !isRun {
		last = first
	}
	a, errFirst := strconv.Atoi(strings.TrimSpace(first))
	b, errLast := strconv.Atoi(strings.TrimSpace(last))
	if errFirst != nil || errLast != nil || a > b {
		return errors.New("want two numbers, the lower first, such as 100-199")
	}
	*s = Span{a, b}
	return nil
}

// Port is a protocol (tcp, udp or icmp) and, except for icmp, its port numbers.
type Port struct {
	Protocol string
	Numbers  Span
}

// String returns the port as files spell it.
func (p Port) String() string {
	if p.Protocol == "icmp" {
		return p.Protocol
	}
	return p.Protocol + "/" + p.Numbers.String()
}

// MarshalText implements [encoding.TextMarshaler].
func (p Port) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads "tcp/502", "502/tcp", "udp/1000-2000", "icmp", or a bare
// number, which means TCP.
func (p *Port) UnmarshalText(text []byte) error {
	word := strings.ToLower(string(text))
	if word == "icmp" {
		*p = Port{Protocol: word}
		return nil
	}
	protocol, numbers, both := strings.Cut(word, "/")
	if !both {
		protocol, numbers = "tcp", word
	} else if numbers == "tcp" || numbers == "udp" {
		protocol, numbers = numbers, protocol
	}
	var span Span
	if (protocol != "tcp" && protocol != "udp") || span.UnmarshalText([]byte(numbers)) != nil || span.First < 1 || span.Last > 65535 {
		return errors.New("want a port such as tcp/502, udp/1000-2000 or icmp; write several as [22, 80]")
	}
	*p = Port{protocol, span}
	return nil
}
