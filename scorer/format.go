package scorer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// absent stands for a figure that was not measured.
const absent = "–"

// formatters are the report's ways of showing a value. Those for numbers take
// any kind of number or a pointer to one.
var formatters = template.FuncMap{
	"number": number, "percent": percent, "duration": duration, "dollars": dollars, "perPass": perPass, "words": words,
	"points": func(n any) string { return rounded(n, 1, 1, "") },
	"signed": func(n *float64) string { return pick(*n > 0, "+", "") + rounded(n, 1, 1, "") },
	"count":  count,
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

func number(n any) string   { return rounded(n, 1, 2, "") }
func percent(n any) string  { return rounded(n, 100, 0, "%") }
func duration(n any) string { return rounded(n, 1, 1, "\u00a0s") }

func count(n int, noun string) string { return fmt.Sprintf("%d %s%s", n, noun, pick(n == 1, "", "s")) }

// dollars keeps enough digits that a small cost does not look like none.
func dollars(n *float64) string { return pick(n == nil, "unknown", rounded(n, 1, 6, "")) }

// perPass is a cost that may also be missing because nothing passed.
func perPass(n *float64) string { return rounded(n, 1, 6, "") }

var spelling = strings.NewReplacer("detect_respond", "detect and respond", "cloud_identity", "cloud and identity",
	"fp_rate", "false positives", "egar", "EGAR", "ttfc", "TTFC", "ot_change", "OT change", "ctf", "CTF", "_", " ")

// words turns an identifier into what a reader would call it.
func words(identifier string) string { return spelling.Replace(identifier) }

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
