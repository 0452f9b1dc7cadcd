package sigma_test

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"labctl.invalid/labctl.git/detections/sigma"
	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/testutil/searchtest"
	"labctl.invalid/labctl.git/internal/testutil/testenv"
)

type object = map[string]any

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// ruleText returns a rule whose detection is given in YAML's flow style, without its braces.
func ruleText(logSource, detection string) string {
	product, category, _ := strings.Cut(logSource, "/")
	return "title: Test\nlogsource: {product: " + product + ", category: " + category + "}\ndetection: {" + detection + "}\n"
}

func parse(texts ...string) *sigma.Set {
	return sigma.Parse(sigma.File{Path: "rule.yml", Data: []byte(strings.Join(texts, "---\n"))})
}

// selecting returns a valid rule with one selection.
func selecting(tb testing.TB, logSource, selection string) *sigma.Rule {
	tb.Helper()
	set := parse(ruleText(logSource, "s: "+selection+", condition: s"))
	check(tb, set.Err())
	return set.Rules[0]
}

func events(tb testing.TB, text string) []object {
	tb.Helper()
	all, err := sigma.ReadEvents("events", strings.NewReader(text))
	check(tb, err)
	return all
}

func sharedText(tb testing.TB, elem ...string) string {
	tb.Helper()
	data, err := os.ReadFile(testenv.Shared(tb, elem...))
	check(tb, err)
	return string(data)
}

func corpusFiles(tb testing.TB) (files []sigma.File) {
	tb.Helper()
	unzipped, err := gzip.NewReader(strings.NewReader(sharedText(tb, "sigma", "corpus", "rules.tar.gz")))
	check(tb, err)
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		check(tb, err)
		if data, _ := io.ReadAll(archive); header.Typeflag == tar.TypeReg {
			files = append(files, sigma.File{Path: strings.TrimPrefix(header.Name, "./"), Data: data})
		}
	}
}

// index is documents in a real cluster, whose ids are their positions.
type index struct {
	client *search.Client
	name   string
	size   int
}

func newIndex(tb testing.TB, mappings object, docs []object) index {
	tb.Helper()
	x := index{searchtest.Client(tb), searchtest.Name(tb), len(docs)}
	settings := object{"number_of_shards": 1, "number_of_replicas": 0, "mapping.total_fields.limit": 10000,
		"analysis": object{"normalizer": object{"lower": object{"filter": "lowercase"}}}}
	check(tb, x.client.CreateIndex(tb.Context(), x.name, object{"settings": settings, "mappings": mappings}))
	var batch []search.Doc
	for i, doc := range docs {
		batch = append(batch, search.Doc{Index: x.name, ID: strconv.Itoa(i), Source: doc})
	}
	check(tb, x.client.Put(tb.Context(), batch...))
	return x
}

// find returns the positions, in order, of the documents that each rule's query finds.
func (x index) find(tb testing.TB, l *sigma.Layout, rules ...*sigma.Rule) (found [][]int) {
	tb.Helper()
	for batch := range slices.Chunk(rules, 50) {
		var requests []search.Request
		for _, r := range batch {
			q, err := l.Compile(r)
			check(tb, err)
			query := object{"bool": object{"filter": q.Clause}}
			requests = append(requests, search.Request{Index: x.name, Body: object{"query": query, "size": x.size, "_source": false}})
		}
		results, err := x.client.MultiSearch(tb.Context(), requests)
		check(tb, err)
		for i, result := range results {
			if result.Err != nil {
				tb.Errorf("%s: the cluster refuses the query: %.600v", batch[i].Path, result.Err)
			}
			var positions []int
			for _, hit := range result.Hits {
				position, _ := strconv.Atoi(hit.ID)
				positions = append(positions, position)
			}
			slices.Sort(positions)
			found = append(found, positions)
		}
	}
	return found
}

// matching returns the positions of the events that the matcher accepts.
func matching(tb testing.TB, r *sigma.Rule, events []object) (positions []int) {
	tb.Helper()
	for i, event := range events {
		matched, err := r.Match(event)
		if check(tb, err); matched {
			positions = append(positions, i)
		}
	}
	return positions
}

func wantError(tb testing.TB, err error, want string) {
	tb.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		tb.Errorf("got %.400v\nwant %s", err, want)
	}
}

func cluster(tb testing.TB, l *sigma.Layout) *sigma.Cluster {
	tb.Helper()
	c, err := l.Cluster(searchtest.Server(tb))
	check(tb, err)
	return c
}
