package memory

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/search"
)

// Unsupported is the Type of the [search.Error] for a request that only a cluster can answer.
const Unsupported = "not_in_a_replay"

// request is one search under way. Its methods go on after a fault with whatever
// is harmless, and the first fault is the answer.
type request struct {
	ctx     context.Context
	now     time.Time
	indices []*Index
	buckets int
	err     error
}

func (r *request) fail(kind, format string, args ...any) {
	if r.err == nil {
		r.err = &search.Error{Status: http.StatusBadRequest, Type: kind, Reason: fmt.Sprintf(format, args...)}
	}
}

// invalid refuses what a cluster refuses too.
func (r *request) invalid(format string, args ...any) {
	r.fail("illegal_argument_exception", format, args...)
}

func (r *request) unsupported(format string, args ...any) {
	r.fail(Unsupported, "a replay has no search cluster, and cannot answer "+format, args...)
}

// stopped reports whether further work is in vain.
func (r *request) stopped() bool {
	if r.err == nil {
		r.err = r.ctx.Err()
	}
	return r.err != nil
}

// options returns value as an object that has none but the given keys.
func (r *request) options(what string, value any, keys string) object {
	given, is := value.(object)
	if !is {
		r.invalid("%s must be an object", what)
	}
	for _, key := range sortedKeys(given) {
		if !slices.Contains(strings.Fields(keys), key) {
			r.unsupported("%s with %q; it takes: %s", what, key, strings.Join(strings.Fields(keys), ", "))
		}
	}
	return given
}

// sole returns the one key of an object, and its value.
func (r *request) sole(what string, value any) (string, any) {
	if given, _ := value.(object); len(given) == 1 {
		key := sortedKeys(given)[0]
		return key, given[key]
	}
	r.invalid("%s must be an object with one key", what)
	return "", nil
}

// scalar returns a string, a number or a truth value as text.
func (r *request) scalar(what string, value any) string {
	switch value.(type) {
	case nil, object, []any:
		r.invalid("%s must be a string or a number", what)
		return ""
	}
	return fmt.Sprint(value)
}

// word returns an option in lower case, which must be one of the choices. The first is the default.
func (r *request) word(given object, key string, choices ...string) string {
	if given[key] == nil {
		return choices[0]
	}
	word := strings.ToLower(r.scalar(key, given[key]))
	if !slices.Contains(choices, word) {
		r.unsupported("%s %q; it takes: %s", key, word, strings.Join(choices, ", "))
	}
	return word
}

func (r *request) flag(given object, key string) bool {
	return r.word(given, key, "false", "true") == "true"
}

// number returns an option that may not be negative.
func (r *request) number(given object, key string, usual float64) float64 {
	if given[key] == nil {
		return usual
	}
	number, err := strconv.ParseFloat(r.scalar(key, given[key]), 64)
	if err != nil || !(number >= 0 && number < 1<<31) {
		r.invalid("%s must be a number that is not negative, not %v", key, given[key])
		return usual
	}
	return number
}

// list returns a list as it is, and anything else as a list of one.
func list(value any) []any {
	if items, is := value.([]any); is || value == nil {
		return items
	}
	return []any{value}
}

func sortedKeys(o object) []string { return slices.Sorted(maps.Keys(o)) }
