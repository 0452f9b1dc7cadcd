package memory

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// label returns a date or a truth value as a bucket's key_as_string.
func (f *field) label(value any) string { return fmt.Sprint(f.show(value)) }

// group sorts hits under each of their keys.
func group(hits []hit, keys func(hit) []any) map[any][]hit {
	groups := map[any][]hit{}
	for _, h := range hits {
		for _, key := range slices.Compact(slices.SortedFunc(slices.Values(keys(h)), compare)) {
			groups[key] = append(groups[key], h)
		}
	}
	return groups
}

func (f *field) keyed(bucket object, key any) object {
	if bucket["key"] = f.key(key); f.kind == date || f.kind == boolean {
		bucket["key_as_string"] = f.label(key)
	}
	return bucket
}

// termBuckets counts exactly, where a cluster may be off over several indices.
func (r *request) termBuckets(given object, bucket aggregation) aggregation {
	values, f := r.column(r.scalar("terms.field", given["field"]))
	f = cmp.Or(f, &field{kind: keyword})
	size, least := int(r.number(given, "size", 10)), int(r.number(given, "min_doc_count", 1))
	if size == 0 {
		r.invalid("the size of terms must be above 0")
	} else if least == 0 {
		r.unsupported("terms with a min_doc_count of 0")
	}
	var missing []any
	if given["missing"] != nil {
		value, fits := f.parse(r.scalar("terms.missing", given["missing"]))
		if missing = []any{value}; !fits {
			r.invalid("%v does not fit the field %s", given["missing"], f.name)
		}
	}
	by, direction := "_count", -1
	if given["order"] != nil {
		by, _ = r.sole("the order of terms", given["order"])
		direction = map[string]int{"asc": 1, "desc": -1}[r.word(r.options("the order of terms", given["order"], "_count _key"), by, "asc", "desc")]
	}
	return func(hits []hit) object {
		groups := group(hits, func(h hit) []any {
			if held := values(h.document); len(held) > 0 {
				return held
			}
			return missing
		})
		keys := slices.SortedFunc(maps.Keys(groups), func(a, b any) int {
			if by == "_key" {
				return direction * compare(a, b)
			}
			return cmp.Or(direction*(len(groups[a])-len(groups[b])), compare(a, b))
		})
		buckets, others := []any{}, 0
		for _, key := range keys {
			switch {
			case len(groups[key]) < least:
			case len(buckets) < size:
				buckets = append(buckets, f.keyed(bucket(groups[key]), key))
			default:
				others += len(groups[key])
			}
		}
		return object{"doc_count_error_upper_bound": 0, "sum_other_doc_count": others, "buckets": buckets}
	}
}

var (
	fixedInterval = regexp.MustCompile(`^([1-9]\d{0,8})(ms|s|m|h|d)$`)
	calendarUnits = map[any]string{
		"second": "s", "1s": "s", "minute": "m", "1m": "m", "hour": "h", "1h": "h", "day": "d", "1d": "d",
		"week": "w", "1w": "w", "month": "M", "1M": "M", "year": "y", "1y": "y",
	}
)

// interval returns the start of a time's bucket, and of the bucket that follows a start.
func (r *request) interval(given object) (start, next func(int64) int64) {
	calendar, _ := given["calendar_interval"].(string)
	if unit := calendarUnits[calendar]; unit != "" {
		return func(at int64) int64 { return roundDown(time.UnixMilli(at).UTC(), unit).UnixMilli() },
			func(at int64) int64 { return addUnits(time.UnixMilli(at).UTC(), 1, unit).UnixMilli() }
	}
	fixed, _ := given["fixed_interval"].(string)
	parts := fixedInterval.FindStringSubmatch(fixed)
	if parts == nil {
		r.invalid("date_histogram needs a fixed_interval such as 30s, or a calendar_interval such as minute")
		return nil, nil
	}
	width, _ := strconv.ParseInt(parts[1], 10, 64)
	width *= max(1, 1000*unitSeconds[parts[2]])
	return func(at int64) int64 { return at - (at%width+width)%width }, func(at int64) int64 { return at + width }
}

func (r *request) dateBuckets(given object, bucket aggregation) aggregation {
	values, f := r.column(r.scalar("date_histogram.field", given["field"]))
	if r.word(given, "time_zone", "utc", "z", "+00:00"); f != nil && f.kind != date {
		r.unsupported("a date_histogram of %s, which is no date", f.name)
	}
	least := int(r.number(given, "min_doc_count", 0))
	start, next := r.interval(given)
	return func(hits []hit) object {
		groups := group(hits, func(h hit) (starts []any) {
			for _, at := range values(h.document) {
				starts = append(starts, start(at.(int64)))
			}
			return starts
		})
		keys, buckets := slices.SortedFunc(maps.Keys(groups), compare), []any{}
		for i, key := range keys {
			if len(groups[key]) >= least {
				buckets = append(buckets, f.keyed(bucket(groups[key]), key))
			}
			for at := next(key.(int64)); least == 0 && i+1 < len(keys) && at < keys[i+1].(int64) && !r.stopped(); at = next(at) {
				buckets = append(buckets, f.keyed(bucket(nil), at))
			}
		}
		return object{"buckets": buckets}
	}
}
