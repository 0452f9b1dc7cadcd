// Package detect is a range's side of the search cluster: the intake that sensors
// post to, the stored rule set, and each epoch's own events and alerts.
//
// Sources write to indices that outlive an epoch. An [Epoch] copies what arrives
// there while it is open, runs the rules on it in this process, and
// is all that a defender sees.
package detect

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"labctl.invalid/labctl.git/internal/search"
	"labctl.invalid/labctl.git/internal/telemetry/source"
	"labctl.invalid/labctl.git/inventory"
)

// Store is one range's part of a search cluster. Concurrent calls are safe.
type Store struct {
	client *search.Client
	rng    *inventory.Range
	// sources has the range's agent first, and then the sensor if that is another.
	sources []*source.Source
	limits  limits

	refreshRefused atomic.Bool
	auditReady     atomic.Bool           // the sensor's index has its template and fields
	pruned         atomic.Int64          // when pruneAudit last ran, in Unix nanoseconds
	ahead          atomic.Pointer[Epoch] // from PrepareEpoch
	rules          atomic.Pointer[ruleSet]
	loaded         atomic.Pointer[string] // the digest that LoadRules last returned
}

// Open returns the store of a range whose SIEM.Search is set. It sends nothing yet.
func Open(r *inventory.Range) (*Store, error) {
	if r.SIEM.Search == nil {
		return nil, fmt.Errorf("the range %q has no search cluster", r.Name)
	}
	client, err := search.New(*r.SIEM.Search)
	if err != nil {
		return nil, err
	}
	return &Store{client: client, rng: r, sources: source.Of(r), limits: usualLimits}, nil
}

// Client returns the cluster's client.
func (s *Store) Client() *search.Client { return s.client }

// Remove deletes what labctl keeps in the cluster and in Kibana for the range.
// A vendor's own indices stay.
func (s *Store) Remove(ctx context.Context) error {
	s.auditReady.Store(false)
	s.ahead.Store(nil)
	_, err := s.syncKibana(ctx, nil)
	return errors.Join(err, s.client.DeleteIndices(ctx, s.sensorIndex(), s.rulesIndex(), s.epochsPrefix()+"*"))
}

// Namespace is [source.Namespace].
func Namespace(rangeName string) string { return source.Namespace(rangeName) }

// The dots keep the range "lab" from matching the indices of "lab-2".
func (s *Store) epochsPrefix() string { return "labctl-epoch." + s.rng.Name + "." }
func (s *Store) rulesIndex() string   { return "labctl-rules." + s.rng.Name }

func (s *Store) sensorIndex() string { return source.SensorIndex(s.rng.Name) }
