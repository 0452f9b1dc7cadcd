package memory

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// kind says how a field's values are read and compared.
type kind int

const (
	unknown kind = iota // such as a geo_point, or text under an analyzer of its own
	keyword
	text
	integer
	single // a float
	double
	date    // milliseconds since 1970
	address // the 16 bytes, as a string
	boolean // 0 or 1
)

var kinds = map[string]kind{
	"keyword": keyword, "constant_keyword": keyword, "wildcard": keyword, "text": text, "match_only_text": text,
	"long": integer, "unsigned_long": integer, "integer": integer, "short": integer, "byte": integer,
	"float": single, "double": double, "scaled_float": double, "date": date, "ip": address, "boolean": boolean,
}

// parse reads a JSON string, number or truth value as the field has it.
func (f *field) parse(raw any) (value any, fits bool) {
	written := fmt.Sprint(raw)
	switch f.kind {
	case keyword, text:
		if f.lowered {
			written = strings.ToLower(written)
		}
		return written, true
	case integer, single, double:
		if whole, err := strconv.ParseInt(written, 10, 64); err == nil && f.kind == integer {
			return whole, true
		}
		number, err := strconv.ParseFloat(written, 64)
		if f.kind == single {
			number = float64(float32(number))
		}
		return number, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
	case date:
		at, fits := parseDate(written, false)
		return at.UnixMilli(), fits
	case address:
		parsed, err := netip.ParseAddr(written)
		return addressValue(parsed), err == nil
	case boolean:
		return map[string]int64{"true": 1}[written], written == "true" || written == "false"
	}
	return nil, false
}

func addressValue(a netip.Addr) string {
	bytes := a.As16()
	return string(bytes[:])
}

// key returns a value as a sort or a bucket shows it.
func (f *field) key(value any) any {
	if f.kind == address {
		return netip.AddrFrom16([16]byte([]byte(value.(string)))).Unmap().String()
	}
	return value
}

// show returns a value as a hit's fields show it.
func (f *field) show(value any) any {
	switch f.kind {
	case date:
		return time.UnixMilli(value.(int64)).UTC().Format("2006-01-02T15:04:05.000Z")
	case boolean:
		return value == int64(1)
	}
	return f.key(value)
}

func (f *field) numeric() bool { return f.kind >= integer && f.kind != address }

// decimal is a float that is written as Java writes it, so that as many hits fit in a reply.
type decimal float32

func (d decimal) MarshalJSON() ([]byte, error) {
	written := strconv.FormatFloat(float64(min(d, math.MaxFloat32)), 'f', -1, 32)
	if !strings.Contains(written, ".") {
		written += ".0"
	}
	return []byte(written), nil
}

// compare orders two strings or two numbers.
func compare(a, b any) int {
	switch a := a.(type) {
	case string:
		other, _ := b.(string)
		return strings.Compare(a, other)
	case int64:
		if b, whole := b.(int64); whole {
			return cmp.Compare(a, b)
		}
	}
	return cmp.Compare(float(a), float(b))
}

func float(number any) float64 {
	if whole, is := number.(int64); is {
		return float64(whole)
	}
	value, _ := number.(float64)
	return value
}
