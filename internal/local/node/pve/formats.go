package pve

import (
	"fmt"
	"maps"
	"math"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// param is a value that a request gives to a release.
type param struct {
	name, value string
	release     release
}

// format returns Proxmox's complaint about a value, or "" if it has none.
type format func(param) string

// Complaints about a parameter's name.
const (
	notDefined = "property is not defined in schema and the schema does not allow additional properties"
	notGiven   = "property is missing and it is not optional"
)

const unbounded = math.MaxInt64

func anything(param) string { return "" }

func boolean(p param) string {
	if p.value == "0" || p.value == "1" {
		return ""
	}
	return fmt.Sprintf("type check ('boolean') failed - got '%s'", p.value)
}

func integer(least, most int64) format {
	return func(p param) string {
		if _, err := strconv.ParseInt(p.value, 10, 64); err != nil {
			return fmt.Sprintf("type check ('integer') failed - got '%s'", p.value)
		}
		return number(least, most)(p)
	}
}

func number(least, most int64) format {
	return func(p param) string {
		switch n, err := strconv.ParseFloat(p.value, 64); {
		case err != nil:
			return fmt.Sprintf("type check ('number') failed - got '%s'", p.value)
		case n < float64(least):
			return fmt.Sprint("value must have a minimum value of ", least)
		case n > float64(most):
			return fmt.Sprint("value must have a maximum value of ", most)
		}
		return ""
	}
}

// oneOf takes any of the words.
func oneOf(words string) format {
	values := strings.Fields(words)
	return func(p param) string {
		if slices.Contains(values, p.value) {
			return ""
		}
		return fmt.Sprintf("value '%s' does not have a value in the enumeration '%s'", p.value, strings.Join(values, ", "))
	}
}

func upTo(characters int) format {
	return func(p param) string {
		if utf8.RuneCountInString(p.value) > characters {
			return fmt.Sprintf("value may only be %d characters long", characters)
		}
		return ""
	}
}

func matching(pattern string) format {
	valid := matcher(pattern)
	return func(p param) string {
		if valid(p.value) {
			return ""
		}
		return "value does not match the regex pattern"
	}
}

func matcher(pattern string) func(string) bool {
	return regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString
}

// named is a format that Proxmox checks in code. VALUE in the complaint stands for the value.
func named(valid func(string) bool, complaint string) format {
	return func(p param) string {
		if valid(p.value) {
			return ""
		}
		return "invalid format - " + strings.Replace(complaint, "VALUE", p.value, 1) + "\n"
	}
}

// listOf takes a list whose items all have a format.
func listOf(item format) format {
	return func(p param) string {
		for _, value := range splitList(p.value) {
			if complaint := item(param{p.name, value, p.release}); complaint != "" {
				return complaint
			}
		}
		return ""
	}
}

// since is a format for a name that earlier releases do not know.
func since(first release, f format) format {
	return func(p param) string {
		if p.release < first {
			return notDefined
		}
		return f(p)
	}
}

// fields holds the formats in a value of the form key=value,key=value.
type fields map[string]format

// with returns the fields and more.
func (f fields) with(more fields) fields {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

// format returns the format of the whole value. A part without a key belongs to
// defaultKey, which must be there if it ends in "!".
func (f fields) format(defaultKey string) format {
	defaultKey, required := strings.CutSuffix(defaultKey, "!")
	return func(p param) string {
		given, complaints := parseProperties(p.value, defaultKey), ""
		if _, keyless := given[""]; keyless {
			return "invalid format - value without key, but schema does not define a default key\n"
		}
		if required && given[defaultKey] == "" {
			complaints = fmt.Sprintf("%s.%s: %s\n", p.name, defaultKey, notGiven)
		}
		for _, key := range slices.Sorted(maps.Keys(given)) {
			complaint := notDefined
			if check := f[key]; check != nil {
				complaint = check(param{key, given[key], p.release})
			}
			if complaint != "" {
				complaints += fmt.Sprintf("%s.%s: %s\n", p.name, key, complaint)
			}
		}
		if complaints == "" {
			return ""
		}
		return "invalid format - format error\n" + complaints
	}
}

func isUnicastMAC(text string) bool {
	mac, err := net.ParseMAC(text)
	return err == nil && len(mac) == 6 && mac[0]&1 == 0
}

func isIPv4(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && address.Is4()
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil || isDNSName(text)
}

func isIPv4Config(text string) bool {
	prefix, err := netip.ParsePrefix(text)
	return text == "dhcp" || text == "manual" || err == nil && prefix.Addr().Is4()
}

var (
	configID   = named(matcher(`[a-zA-Z][\w-]{1,39}`), "invalid configuration ID 'VALUE'")
	isDNSName  = matcher(`(?i)([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)*[a-z0-9]([a-z0-9-]*[a-z0-9])?`)
	dnsName    = named(isDNSName, "value does not look like a valid DNS name")
	urlEncoded = named(matcher(`[-%a-zA-Z0-9_.!~*'()]*`), "invalid urlencoded string: VALUE")
)

// formats holds the formats by the names that routes give them.
var formats = map[string]format{
	"":         anything,
	"bool":     boolean,
	"int":      integer(0, unbounded),
	"vmid":     named(matcher(`[1-9]\d{2,8}`), "value does not look like a valid VM ID"),
	"configid": configID,
	"poolid":   named(matcher(`[\w.-]+(/[\w.-]+){0,2}`), "pool name 'VALUE' contains illegal characters"),
	"dns":      dnsName,
	"size":     matching(`\+?\d+(\.\d+)?[KMGT]?`),
	"policy":   oneOf("ACCEPT REJECT DROP"),
	"feature":  oneOf("snapshot clone copy"),
	"dump":     oneOf("user network meta"),
	"input":    upTo(maxExecInput),
	"content":  upTo(maxFileWrite),
	"vncport":  integer(firstVNCPort, lastVNCPort),
	"ticket":   upTo(maxTicket),
}
