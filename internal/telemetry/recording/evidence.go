package recording

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/search/memory"
	"labctl.invalid/labctl.git/internal/telemetry/detect"
)

// Evidence is a recording in memory. It answers as the [detect.Epoch] did when
// it closed, which documents the methods, and needs no cluster. Concurrent calls are safe.
type Evidence struct {
	// Ended is the time of the newest entry. In a search it stands for now.
	Ended time.Time

	events  []*detect.Event
	alerts  []*detect.Alert
	emails  []*detect.Email
	indices []*loaded
}

// loaded is an index, which is made searchable when it is first searched.
type loaded struct {
	Index
	documents  []memory.Document
	searchable func() (*memory.Index, error)
}

// Load reads the whole recording.
func (r *Recording) Load() (*Evidence, error) {
	v := &Evidence{Ended: r.Opened}
	for _, index := range r.Indices {
		l := &loaded{Index: index}
		l.searchable = sync.OnceValues(func() (*memory.Index, error) { return memory.NewIndex(l.Name, l.Mappings, l.documents) })
		v.indices = append(v.indices, l)
	}
	return v, r.Read(v.add)
}

func (v *Evidence) add(e *Entry) (err error) {
	document, index := memory.Document{Source: e.Document, Place: e.Place}, e.Index
	var at time.Time
	switch {
	case e.Event != nil:
		v.events, document.ID, at = append(v.events, e.Event), e.Event.ID, e.Event.Time
	case e.Alert != nil:
		v.alerts, document.ID, at, index = append(v.alerts, e.Alert), e.Alert.ID, e.Alert.Time, v.Index(detect.Alerts)
		document.Source, err = json.Marshal(e.Alert)
	case e.Email != nil:
		v.emails, document.ID, at, index = append(v.emails, e.Email), e.Email.ID, e.Email.Time, v.Index(detect.Emails)
		document.Source, err = json.Marshal(e.Email)
	}
	if at.After(v.Ended) {
		v.Ended = at
	}
	if i := slices.IndexFunc(v.indices, func(l *loaded) bool { return l.Name == index }); i >= 0 {
		v.indices[i].documents = append(v.indices[i].documents, document)
	}
	return err
}

// Events returns the events in order of arrival. The list is shared and must not be changed.
func (v *Evidence) Events() []*detect.Event { return v.events }

// Alerts is [Evidence.Events] for alerts.
func (v *Evidence) Alerts() []*detect.Alert { return v.alerts }

// Emails is [Evidence.Events] for emails.
func (v *Evidence) Emails() []*detect.Email { return v.emails }

// Index returns the name or pattern that a table's indices had.
func (v *Evidence) Index(table detect.Table) string {
	prefix := ""
	for _, l := range v.indices {
		if l.Table == detect.Alerts {
			prefix = strings.TrimSuffix(l.Name, string(detect.Alerts))
		}
	}
	if table == detect.Events {
		return prefix + string(table) + ".*"
	}
	return prefix + string(table)
}

func (v *Evidence) of(tables []detect.Table) []*loaded {
	return slices.DeleteFunc(slices.Clone(v.indices), func(l *loaded) bool { return len(tables) > 0 && !slices.Contains(tables, l.Table) })
}

// maxAnswer is the size, in bytes, from which a live epoch does not read an answer either.
const maxAnswer = 4 << 20

// Search runs a Query DSL request on the tables, by default all.
func (v *Evidence) Search(ctx context.Context, body json.RawMessage, tables ...detect.Table) (json.RawMessage, error) {
	var indices []*memory.Index
	for _, l := range v.of(tables) {
		index, err := l.searchable()
		if err != nil {
			return nil, fmt.Errorf("searching the recording: %w", err)
		}
		indices = append(indices, index)
	}
	answer, err := memory.Search(ctx, body, v.Ended, indices...)
	if len(answer) > maxAnswer {
		return nil, search.ErrTooLarge
	}
	return answer, err
}

// Mapping returns the mappings of the tables, by default all.
func (v *Evidence) Mapping(_ context.Context, tables ...detect.Table) (json.RawMessage, error) {
	mappings := search.Object{}
	for _, l := range v.of(tables) {
		mappings[l.Name] = search.Object{"mappings": l.Mappings}
	}
	return json.Marshal(mappings)
}

// ESQL refuses every query.
func (v *Evidence) ESQL(context.Context, string) (json.RawMessage, error) {
	return nil, &search.Error{Status: http.StatusBadRequest, Type: memory.Unsupported, Reason: "a replay has no ES|QL"}
}
