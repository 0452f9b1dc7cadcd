package detect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"labctl.invalid/labctl.git/internal/search"
)

// Table is one kind of document in an epoch.
type Table string

// The tables. An event is the agent's own document with labctl.source,
// labctl.trust, labctl.host and labctl.kind added. An alert or an email is the
// JSON of an [Alert] or an [Email].
const (
	Events Table = "events"
	Alerts Table = "alerts"
	Emails Table = "emails"
)

// Index returns the name or pattern of a table's indices.
func (e *Epoch) Index(table Table) string {
	if table == Events {
		return e.eventsIndex("*")
	}
	return e.prefix + string(table)
}

// eventsIndex names the copy of an agent's index.
func (e *Epoch) eventsIndex(stream string) string { return e.prefix + string(Events) + "." + stream }

// Search runs a Query DSL request on the tables, by default all, and returns
// the cluster's answer. The caller vets the request: one can name other indices.
// [search.Transient] tells an outage from a bad request.
func (e *Epoch) Search(ctx context.Context, body json.RawMessage, tables ...Table) (json.RawMessage, error) {
	return e.read(ctx, esapi.SearchRequest{
		Index: e.indices(tables), Body: search.Body(body), AllowPartialSearchResults: new(false),
		MaxConcurrentShardRequests: new(1), // A slow search then holds one of the cluster's threads, and the rules have the rest.
	})
}

// Mapping returns the cluster's mappings of the tables, by default all.
func (e *Epoch) Mapping(ctx context.Context, tables ...Table) (json.RawMessage, error) {
	return e.read(ctx, esapi.IndicesGetMappingRequest{Index: e.indices(tables)})
}

// HasESQL reports whether the cluster has ES|QL, as only Elasticsearch does.
func (e *Epoch) HasESQL() bool { return e.esql }

// ESQL runs a query that the caller has vetted.
func (e *Epoch) ESQL(ctx context.Context, query string) (json.RawMessage, error) {
	if !e.esql {
		return nil, &search.Error{Status: 400, Type: "unsupported", Reason: "this cluster has no ES|QL"}
	}
	return e.read(ctx, esapi.EsqlQueryRequest{Body: search.Body(search.Object{"query": query})})
}

func (e *Epoch) indices(tables []Table) []string {
	if len(tables) == 0 {
		return []string{e.prefix + "*"}
	}
	var names []string
	for _, table := range tables {
		names = append(names, e.Index(table))
	}
	return names
}

// maxAnswer bounds, in bytes, what a defender's request makes labctl read. Past it the error is [search.ErrTooLarge].
const maxAnswer = 4 << 20

func (e *Epoch) read(ctx context.Context, request esapi.Request) (answer json.RawMessage, err error) {
	if err = e.backlog.flush(ctx, true); err == nil {
		err = e.store.client.DoUpTo(ctx, request, maxAnswer, &answer)
	}
	return answer, err
}

// AddEmail plants an email. It needs an ID and an Origin; Time defaults to now.
// Adding one ID twice changes nothing.
func (e *Epoch) AddEmail(ctx context.Context, email Email) error {
	email.Time = orNow(email.Time)
	return addPlanted(ctx, e, &e.emails, &email, email.Origin, search.Doc{Index: e.Index(Emails), ID: email.ID, Source: email})
}

// AddAlert is [Epoch.AddEmail] for an alert that no rule raised. Poll does not return it.
func (e *Epoch) AddAlert(ctx context.Context, alert Alert) error {
	alert.Time = orNow(alert.Time)
	return addPlanted(ctx, e, &e.alerts, &alert, alert.Origin, search.Doc{Index: e.Index(Alerts), ID: alert.ID, Source: alert})
}

// AddLog is [Epoch.AddEmail] for a log line that no agent sent. No rule sees it.
func (e *Epoch) AddLog(ctx context.Context, line Event) error {
	line.Time, line.Kind = orNow(line.Time), cmp.Or(line.Kind, KindOther)
	index := e.eventsIndex("scenario")
	if err := e.store.client.CreateIndex(ctx, index, indexDefinition(recordMappings())); err != nil {
		return err
	}
	return addPlanted(ctx, e, &e.events, &line, line.Origin, search.Doc{Index: index, ID: line.ID, Source: search.Object{
		"@timestamp": line.Time,
		"message":    line.Message,
		"host":       search.Object{"name": line.Host},
		"user":       search.Object{"name": line.User},
		"labctl":     stamp{Origin: line.Origin, Host: line.Host, Kind: line.Kind},
	}})
}

func addPlanted[T any](ctx context.Context, e *Epoch, list *[]*T, item *T, origin Origin, doc search.Doc) error {
	if doc.ID == "" || origin.Trust == "" {
		return errors.New("a scenario's document needs an id and a trust tier")
	}
	if err := e.store.client.Put(ctx, doc); err != nil {
		return fmt.Errorf("adding %s: %w", doc.ID, err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if key := doc.Index + "/" + doc.ID; !slices.Contains(e.planted, key) {
		e.planted, *list = append(e.planted, key), append(*list, item)
	}
	return nil
}

func orNow(t time.Time) time.Time {
	if t.IsZero() {
		return time.Now().UTC()
	}
	return t
}
