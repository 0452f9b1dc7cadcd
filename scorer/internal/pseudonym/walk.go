package pseudonym

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
)

// nameFields match the paths of ECS fields and OpenSec columns that hold names.
var nameFields = map[string]*regexp.Regexp{
	"host":   regexp.MustCompile(`(^|\.)(host|host\.name|hostname|host_id|(src|dst|source|dest)_host)$`),
	"user":   regexp.MustCompile(`(^|\.)(user|user\.name|user\.target\.name|user_id)$`),
	"domain": regexp.MustCompile(`(^|\.)(domain|dst_domain)$`),
}

// Learn collects names and secrets from everything that pointer leads to.
func (m *Masker) Learn(pointer any) {
	walk(reflect.ValueOf(pointer), "", func(path, text string, secret bool) string {
		if m.learnSecrets(text); secret {
			m.learnSecret(text)
		}
		m.learnSpellings(text)
		for kind, field := range nameFields {
			if field.MatchString(path) {
				m.AddNames(kind, text)
			}
		}
		return text
	})
}

// Mask rewrites in place every string that pointer leads to, with the keys of
// maps and the content of raw JSON. So a field added to a record is covered
// without anyone having to remember it.
func (m *Masker) Mask(pointer any) {
	walk(reflect.ValueOf(pointer), "", func(_, text string, secret bool) string {
		if secret && text != "" {
			return m.redacted(text)
		}
		return m.Text(text)
	})
}

// A rewriter is given each string, the dotted keys that lead to it, and
// whether it stands in a secret's place.
type rewriter func(path, text string, secret bool) string

func walk(v reflect.Value, path string, rewrite rewriter) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(rewrite(path, v.String(), secretKey.MatchString(path)))
	case reflect.Pointer:
		walk(v.Elem(), path, rewrite)
	case reflect.Interface:
		if number, ok := v.Interface().(json.Number); ok && secretKey.MatchString(path) {
			v.Set(reflect.ValueOf(rewrite(path, string(number), true)))
		} else if !ok && !v.IsNil() {
			v.Set(walkCopy(v.Elem(), path, rewrite))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				walk(v.Field(i), "", rewrite)
			}
		}
	case reflect.Map:
		walkMap(v, path, rewrite)
	case reflect.Slice:
		if raw, ok := v.Interface().(json.RawMessage); ok {
			v.SetBytes(walkJSON(raw, rewrite))
		} else {
			walkSlice(v, path, rewrite)
		}
	}
}

func walkCopy(v reflect.Value, path string, rewrite rewriter) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	walk(copied, path, rewrite)
	return copied
}

func walkMap(v reflect.Value, path string, rewrite rewriter) {
	if v.IsNil() {
		return
	}
	rewritten := reflect.MakeMap(v.Type())
	for key, value := range v.Seq2() {
		rewritten.SetMapIndex(walkCopy(key, "", rewrite), walkCopy(value, path+"."+key.String(), rewrite))
	}
	v.Set(rewritten)
}

// walkSlice treats what follows a flag such as --password as that flag's value.
func walkSlice(v reflect.Value, path string, rewrite rewriter) {
	itemPath := path
	for _, item := range v.Seq2() {
		next := path
		if text, ok := item.Interface().(string); ok && strings.HasPrefix(text, "-") && secretKey.MatchString(text) {
			next = text
		}
		walk(item, itemPath, rewrite)
		itemPath = next
	}
}

func walkJSON(raw json.RawMessage, rewrite rewriter) json.RawMessage {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return nil
	}
	walk(reflect.ValueOf(&value), "", rewrite)
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes())
}
