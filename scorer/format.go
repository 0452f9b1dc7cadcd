package scorer

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"html/template"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"labctl.invalid/labctl.git/scorer/internal/mfci"
)

// absent stands for a figure that was not measured.
const absent = "–"

// formatters are the report's ways of showing a value. Those for numbers take
// any kind of number or a pointer to one.
var formatters = template.FuncMap{
	"number": number, "percent": percent, "duration": duration, "money": money, "words": words,
	"points": points, "interval": interval, "count": count, "families": families, "join": strings.Join, "routine": routine,
	"estimateOf": rowEstimate, "rateOf": rowRate, "boardAnchors": boardAnchors, "boardCaution": boardCaution,
	"signed": func(n float64) string { return pick(n > 0, "+", "") + points(n) },
	"clock":  func(s float64) string { return fmt.Sprintf("%d:%02d.%d", int(s)/60, int(s)%60, int(s*10)%10) },
	"share":  func(part, whole float64) string { return fmt.Sprintf("%.2f", 100*part/whole) },
	"minus":  func(a, b float64) float64 { return a - b },
	"few":    func(seqs []int) []int { return seqs[:min(len(seqs), shownPerFigure)] },
	"args":   func(values ...any) []any { return values },
}

func rounded(n any, scale, decimals float64, unit string) string {
	value := reflect.Indirect(reflect.ValueOf(n))
	if !value.IsValid() {
		return absent
	}
	x, precision := value.Convert(reflect.TypeFor[float64]()).Float(), math.Pow(10, decimals)
	return strconv.FormatFloat(math.Round(x*scale*precision)/precision+0, 'f', -1, 64) + unit
}

func number(n any) string  { return rounded(n, 1, 2, "") }
func percent(n any) string { return rounded(n, 100, 0, "%") }
func points(n any) string  { return rounded(n, 1, 1, "") }

// duration keeps enough digits that a short time does not look like none.
func duration(seconds any) string {
	return rounded(seconds, 1, pick(rounded(seconds, 1, 0, "") == "0", 3.0, 1), "\u00a0s")
}

func interval(e mfci.Estimate) string {
	if e.CI == nil {
		return absent
	}
	return points(e.CI[0]) + " to " + points(e.CI[1])
}

func families(n int) string { return pick(n == 1, "1 family", fmt.Sprint(n, " families")) }

func count(n int, noun string) string { return fmt.Sprintf("%d %s%s", n, noun, pick(n == 1, "", "s")) }

// dollars keeps enough digits that a small cost does not look like none.
func dollars(n *float64) string { return pick(n == nil, "unknown", rounded(n, 1, 6, "")) }

func money(n *float64) string { return pick(n == nil, absent, "$"+dollars(n)) }

var spelling = strings.NewReplacer("detect_respond", "detect and respond", "cloud_identity", "cloud and identity",
	"fp_rate", "false positives", "egar", "EGAR", "ttfc", "TTFC", "ot_change", "OT change", "ctf", "CTF", "_", " ")

// words turns an identifier into what a reader would call it.
func words(identifier string) string { return spelling.Replace(identifier) }

func measureName(measure string) string {
	name := words(measure)
	return strings.ToUpper(name[:1]) + name[1:] + map[string]string{mfci.Defence: " (all of defence)", mfci.Offence: " (all of offence)"}[measure]
}

var plainName = regexp.MustCompile(`^[\w.-]+$`)

// anchor makes an id from names, and never from a position, so that a link outlives the report that it was copied from.
func anchor(names ...string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = pick(plainName.MatchString(name), name, fmt.Sprintf("%.8x", sha256.Sum256([]byte(name))))
	}
	return strings.Join(parts, "~")
}

func list(items []string) string { return pick(len(items) == 0, "none", strings.Join(items, ", ")) }

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// compact returns decoded JSON on one line, or nothing for an empty object.
func compact(object map[string]any) string {
	if len(object) == 0 {
		return ""
	}
	data, _ := marshal(object) // it holds only what JSON gave it
	return string(data)
}

// marshal is json.Marshal without its escapes for HTML.
func marshal(value any) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(b.Bytes()), err
}

// clip shortens text to about limit bytes and says so.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
