package memory

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// usualFormat reports whether a date format takes nothing but ISO 8601 and milliseconds.
func usualFormat(format string) bool {
	usual := []string{"strict_date_optional_time", "strict_date_optional_time_nanos", "date_optional_time", "epoch_millis"}
	return !slices.ContainsFunc(strings.Split(format, "||"), func(one string) bool { return !slices.Contains(usual, one) })
}

var isoDate = regexp.MustCompile(`^(\d{4})(?:-(\d\d)(?:-(\d\d)(?:T(\d\d)(?::(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?)?(Z|[+-]\d\d(?::?\d\d)?)?)?)?)?$`)

// parseDate reads ISO 8601 or milliseconds. With up, a missing part of the time of day is the greatest.
func parseDate(written string, up bool) (at time.Time, fits bool) {
	parts := isoDate.FindStringSubmatch(written)
	if parts == nil {
		millis, err := strconv.ParseInt(written, 10, 64)
		return time.UnixMilli(millis).UTC(), err == nil
	}
	missing := []string{"", "", "01", "01", "00", "00", "00", "0", "Z"}
	if up {
		copy(missing[4:], []string{"23", "59", "59", "999"})
	}
	for i := range parts {
		if parts[i] == "" {
			parts[i] = missing[i]
		}
	}
	zone := strings.ReplaceAll(parts[8], ":", "")
	if len(zone) == len("+01") {
		zone += "00"
	}
	at, err := time.Parse("20060102150405.999999999Z0700", strings.Join(parts[1:7], "")+"."+parts[7]+zone)
	return at.UTC(), err == nil
}

var dateStep = regexp.MustCompile(`^([+-]\d{0,9}|/)([yMwdhHms])`)

// dateMath reads a date such as now-1h/d. With up, rounding goes to the unit's last millisecond.
func dateMath(written string, now time.Time, up bool) (millis int64, fits bool) {
	at := now.UTC()
	steps, fits := strings.CutPrefix(written, "now")
	if !fits {
		anchor, rest, anchored := strings.Cut(written, "||")
		steps = rest
		at, fits = parseDate(anchor, up && !anchored)
	}
	for fits && steps != "" {
		step := dateStep.FindStringSubmatch(steps)
		if step == nil {
			return 0, false
		}
		steps = steps[len(step[0]):]
		n, err := strconv.Atoi(step[1])
		switch unit := step[2]; {
		case step[1] == "/" && up:
			at = addUnits(roundDown(at, unit), 1, unit).Add(-time.Millisecond)
		case step[1] == "/":
			at = roundDown(at, unit)
		case err != nil: // a sign alone
			at = addUnits(at, map[string]int{"+": 1, "-": -1}[step[1]], unit)
		default:
			at = addUnits(at, n, unit)
		}
	}
	return at.UnixMilli(), fits
}

// unitSeconds has the units of a fixed length.
var unitSeconds = map[string]int64{"w": 7 * 86400, "d": 86400, "h": 3600, "H": 3600, "m": 60, "s": 1}

func addUnits(at time.Time, n int, unit string) time.Time {
	if seconds, fixed := unitSeconds[unit]; fixed {
		return time.UnixMilli(at.UnixMilli() + int64(n)*seconds*1000).UTC()
	}
	if unit == "y" {
		n *= 12
	}
	moved := at.AddDate(0, n, 0)
	if moved.Day() != at.Day() { // The month is too short, and Java stops at its last day.
		return moved.AddDate(0, 0, -moved.Day())
	}
	return moved
}

func roundDown(at time.Time, unit string) time.Time {
	switch unit {
	case "y":
		return time.Date(at.Year(), 1, 1, 0, 0, 0, 0, time.UTC)
	case "M":
		return time.Date(at.Year(), at.Month(), 1, 0, 0, 0, 0, time.UTC)
	}
	return at.Truncate(time.Duration(unitSeconds[unit]) * time.Second) // Go counts from a Monday.
}
