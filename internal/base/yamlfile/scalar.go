package yamlfile

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// wanted replaces the standard library's errors, which name Go functions.
var wanted = map[reflect.Type]string{
	reflect.TypeFor[netip.Addr]():     "an address such as 10.10.20.11",
	reflect.TypeFor[netip.Prefix]():   "an address and a prefix length, such as 10.10.20.0/24",
	reflect.TypeFor[netip.AddrPort](): "an address and a port, such as 10.254.0.1:9280",
}

func setScalar(text string, v reflect.Value, enum []string) error {
	word := strings.TrimSpace(text)
	if len(enum) > 0 {
		i := slices.IndexFunc(enum, func(value string) bool { return strings.EqualFold(value, word) })
		if i < 0 {
			return errors.New(Hint(word, enum))
		}
		text, word = enum[i], enum[i]
	}
	switch target := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		err := target.UnmarshalText([]byte(word))
		if want := wanted[v.Type()]; want != "" && (err != nil || word == "") {
			return errors.New("want " + want)
		}
		return err
	case *time.Duration:
		return setDuration(word, target)
	}
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		i := slices.Index([]string{"false", "true", "no", "yes", "off", "on"}, strings.ToLower(word))
		if i < 0 {
			return errors.New("want true or false")
		}
		v.SetBool(i%2 == 1)
	default:
		return setNumber(word, v)
	}
	return nil
}

// splitNumber finds two numbers with only a space between them.
var splitNumber = regexp.MustCompile(`[\d.] +[\d.]`)

// setDuration takes a bare number as seconds.
func setDuration(word string, target *time.Duration) error {
	if _, err := strconv.ParseFloat(word, 64); err == nil {
		word += "s"
	}
	duration, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(word, " ", "")))
	if err != nil || duration < 0 || splitNumber.MatchString(word) {
		return errors.New("want a length of time such as 30s or 5m")
	}
	*target = duration
	return nil
}

func setNumber(word string, v reflect.Value) error {
	switch {
	case v.CanInt():
		n, err := strconv.ParseInt(word, 10, v.Type().Bits())
		if err != nil {
			return errors.New("want a whole number")
		}
		v.SetInt(n)
	case v.CanUint():
		n, err := strconv.ParseUint(word, 10, v.Type().Bits())
		if err != nil {
			return fmt.Errorf("want a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-v.Type().Bits()))
		}
		v.SetUint(n)
	default:
		n, err := strconv.ParseFloat(word, 64)
		if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			return errors.New("want a number")
		}
		v.SetFloat(n)
	}
	return nil
}
