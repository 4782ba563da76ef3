// Package catalog publishes versions of packs and capabilities, and resolves pins from them.
//
// Within a tenant, a published version means the same content for ever.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/memo"
	"github.com/writ-dev/writ/internal/store"
)

// ErrVersionTaken means that a version was published before, with other content.
var ErrVersionTaken = errors.New("this version was published with other content")

// Service is safe for concurrent use.
type Service struct {
	db           *store.Store
	packs        *memo.Cache[cacheKey, *pack.Pack]
	capabilities *memo.Cache[cacheKey, *pack.Capability]
	pins         *memo.Cache[cacheKey, *pack.Pin]
	// A change to an endpoint by this manager is seen at once, and one by another manager within a second.
	endpoints *memo.Cache[cacheKey, store.Endpoint]
	// names are by tenant.
	names *memo.Cache[string, Names]
}

type cacheKey struct{ tenant, name string }

// New returns a Service.
func New(db *store.Store) *Service {
	return &Service{
		db:           db,
		packs:        memo.New[cacheKey, *pack.Pack](512, memo.Forever),
		capabilities: memo.New[cacheKey, *pack.Capability](8192, memo.Forever),
		pins:         memo.New[cacheKey, *pack.Pin](512, memo.Forever),
		endpoints:    memo.New[cacheKey, store.Endpoint](8192, time.Second),
		names:        memo.New[string, Names](512, 10*time.Second),
	}
}

// PublishPack publishes a pack's version. Publishing the same content again does nothing.
func (s *Service) PublishPack(ctx context.Context, tenant string, p *pack.Pack) error {
	defer s.names.Forget()
	err := s.db.Update(ctx, func(tx *store.Tx) error {
		return publish(tx.Versions(tenant), record.DocumentPack, p.Version, p.Spec, nil)
	})
	if err == nil && len(p.Spec.Limits) > 0 {
		// Otherwise the first call under a new limit would wait while the earlier writes are counted.
		_, err = s.CountWrites(ctx, tenant)
	}
	return err
}

// PublishCapability publishes a capability's version, and updates its connection.
func (s *Service) PublishCapability(ctx context.Context, tenant string, c *pack.Capability, connection spec.Connection) error {
	defer s.endpoints.Forget()
	defer s.names.Forget()
	return s.db.Update(ctx, func(tx *store.Tx) error {
		return publish(tx.Versions(tenant), record.DocumentCapability, c.Version, c.Spec, &connection)
	})
}

func publish(versions store.Versions, kind record.DocumentKind, v spec.Version, content any, connection *spec.Connection) error {
	switch digest, err := versions.Digest(kind, v); {
	case err != nil:
		return err
	case digest == "":
		return versions.Add(kind, v, content, connection)
	case digest != v.Digest:
		return fmt.Errorf("%s: %w (%s)", v, ErrVersionTaken, digest)
	case connection != nil:
		return versions.SetConnection(v, *connection)
	}
	return nil
}

// Published returns the digest that a version stands for, or "" if it is new.
func (s *Service) Published(ctx context.Context, tenant string, kind record.DocumentKind, v spec.Version) (string, error) {
	return store.Get(ctx, s.db, func(tx *store.Tx) (string, error) { return tx.Versions(tenant).Digest(kind, v) })
}

// Endpoint returns a published capability's connection, and what gateways have seen of its tool.
func (s *Service) Endpoint(ctx context.Context, tenant string, v spec.Version) (store.Endpoint, error) {
	return s.endpoints.Get(ctx, cacheKey{tenant, v.String()}, func() (store.Endpoint, error) {
		return store.Get(ctx, s.db, func(tx *store.Tx) (store.Endpoint, error) { return tx.Versions(tenant).Endpoint(v) })
	})
}

// Connection returns a capability's connection as it was last published.
func (s *Service) Connection(ctx context.Context, tenant string, v spec.Version) (spec.Connection, error) {
	endpoint, err := s.Endpoint(ctx, tenant, v)
	return endpoint.Connection, err
}

// Connections returns those of a pin's capabilities, by id.
func (s *Service) Connections(ctx context.Context, tenant string, pin *pack.Pin) (_ map[string]spec.Connection, err error) {
	connections := make(map[string]spec.Connection, len(pin.Capabilities))
	for _, capability := range pin.Capabilities {
		if connections[capability.Version.ID], err = s.Connection(ctx, tenant, capability.Version); err != nil {
			return nil, err
		}
	}
	return connections, nil
}
