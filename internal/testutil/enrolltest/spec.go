package enrolltest

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

// spec checks requests against an OpenAPI 3.0 document.
type spec struct {
	document object
	compiler *jsonschema.Compiler
}

func loadSpec(tb testing.TB, name string) *spec {
	tb.Helper()
	data, err := os.ReadFile(testenv.Shared(tb, "agents", name))
	if err != nil {
		tb.Fatal(err)
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		tb.Fatal(err)
	}
	allowNull(document)
	s := &spec{document.(object), jsonschema.NewCompiler()}
	s.compiler.DefaultDraft(jsonschema.Draft4)
	if err := s.compiler.AddResource("spec.json", document); err != nil {
		tb.Fatal(err)
	}
	return s
}

// allowNull rewrites OpenAPI's "nullable" as JSON Schema says it.
func allowNull(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			allowNull(item)
		}
	case object:
		if kind, typed := node["type"].(string); typed && node["nullable"] == true {
			node["type"] = []any{kind, "null"}
		}
		for _, value := range node {
			allowNull(value)
		}
	}
}

var (
	escape   = strings.NewReplacer("~", "~0", "/", "~1").Replace
	unescape = strings.NewReplacer("~1", "/", "~0", "~").Replace
)

// at follows a JSON pointer and any reference at its end. It returns the node and its own pointer.
func (s *spec) at(pointer string) (object, string) {
	var node any = s.document
	for key := range strings.SplitSeq(pointer[1:], "/") {
		parent, _ := node.(object)
		node = parent[unescape(key)]
	}
	found, _ := node.(object)
	if ref, ok := found["$ref"].(string); ok {
		return s.at(ref[1:])
	}
	return found, pointer
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

// operation returns the pointer of the route that fits a request most literally.
func (s *spec) operation(r *http.Request) (pointer string) {
	paths, _ := s.at("/paths")
	fewest := 99
	for path, methods := range paths {
		// Kibana's document has a path parameter that may be left out.
		pattern := "^" + pathParameter.ReplaceAllString(strings.Replace(path, "/{pkgVersion}", "(/{v})?", 1), "[^/]+") + "$"
		method, open := strings.ToLower(r.Method), strings.Count(path, "{")
		if matched, _ := regexp.MatchString(pattern, r.URL.Path); matched && open < fewest && methods.(object)[method] != nil {
			fewest, pointer = open, "/paths/"+escape(path)+"/"+method
		}
	}
	return pointer
}

func (s *spec) check(r *http.Request, body []byte) error {
	pointer := s.operation(r)
	if pointer == "" {
		return errors.New("the API has no such route")
	}
	return errors.Join(s.checkParameters(r, pointer), s.checkBody(r, pointer, body))
}

func (s *spec) checkParameters(r *http.Request, pointer string) error {
	operation, _ := s.at(pointer)
	parameters, _ := operation["parameters"].([]any)
	query := r.URL.Query()
	for i, entry := range parameters {
		parameter, where := entry.(object), fmt.Sprintf("%s/parameters/%d", pointer, i)
		if ref, ok := parameter["$ref"].(string); ok {
			parameter, where = s.at(ref[1:])
		}
		name := parameter["name"].(string)
		text, given := query.Get(name), query.Has(name)
		query.Del(name)
		if parameter["required"] == true && parameter["in"] != "path" && !given && r.Header.Get(name) == "" {
			return fmt.Errorf("%s is required", name)
		}
		if given && !slices.ContainsFunc(readings(text), func(value any) bool { return s.validate(where+"/schema", value) == nil }) {
			return fmt.Errorf("%s: %w", name, s.validate(where+"/schema", text))
		}
	}
	if len(query) > 0 {
		return fmt.Errorf("unknown parameters %v", query)
	}
	return nil
}

// readings are what a query parameter's text may stand for: itself, a list, a number or a boolean.
func readings(text string) []any {
	var list []any
	for item := range strings.SplitSeq(text, ",") {
		list = append(list, item)
	}
	if value, err := jsonschema.UnmarshalJSON(strings.NewReader(text)); err == nil {
		return []any{text, list, value}
	}
	return []any{text, list}
}

func (s *spec) checkBody(r *http.Request, pointer string, body []byte) error {
	declared, where := s.at(pointer + "/requestBody")
	if len(body) == 0 && declared["required"] != true {
		return nil
	}
	kind := r.Header.Get("Content-Type")
	where += "/content/" + escape(kind)
	if media, _ := s.at(where); media == nil {
		return fmt.Errorf("the route takes no body of the type %q", kind)
	}
	if kind != "application/json" {
		return nil
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return err
	}
	return s.validate(where+"/schema", value)
}

func (s *spec) validate(pointer string, value any) error {
	schema, err := s.compiler.Compile("spec.json#" + pointer)
	if err != nil {
		return err
	}
	return schema.Validate(value)
}
