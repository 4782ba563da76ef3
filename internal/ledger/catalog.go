package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/memo"
)

// ErrVersionTaken means that a version was published before, with other content.
var ErrVersionTaken = errors.New("this version was published with other content")

// Kind is what a published version is of.
type Kind string

// The kinds that are published.
const (
	KindPack       Kind = "pack"
	KindCapability Kind = "capability"
)

// PublishPack fixes what a pack's version means in a tenant, for ever.
func (l *Ledger) PublishPack(ctx context.Context, tenant string, p *pack.Pack) error {
	if len(p.Spec.Limits) > 0 {
		if err := l.startTallying(ctx, tenant); err != nil {
			return err
		}
	}
	return l.publish(ctx, tenant, KindPack, p.Version, p.Spec, nil)
}

// PublishCapability does so for a capability, and notes its connection.
func (l *Ledger) PublishCapability(ctx context.Context, tenant string, c *pack.Capability, connection spec.Connection) error {
	defer l.caches.endpoints.Forget()
	return l.publish(ctx, tenant, KindCapability, c.Version, c.Spec, &connection)
}

const whereVersion = ` WHERE tenant = $1 AND kind = $2 AND id = $3 AND version = $4`

func versionArgs(tenant string, kind Kind, v spec.Version) args {
	return args{tenant, string(kind), v.ID, v.Version}
}

func (l *Ledger) publish(ctx context.Context, tenant string, kind Kind, v spec.Version, content any, connection *spec.Connection) error {
	return l.Update(ctx, func(tx *Tx) error {
		key := versionArgs(tenant, kind, v)
		switch digest, err := tx.published(tenant, kind, v); {
		case err != nil:
			return err
		case digest == "":
			return tx.exec(`INSERT INTO versions (tenant, kind, id, version, digest, data, connection) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
				append(key, v.Digest, asJSON{content}, asJSON{connection})...)
		case digest != v.Digest:
			return fmt.Errorf("%s: %w (%s)", v, ErrVersionTaken, digest)
		}
		return tx.exec(`UPDATE versions SET connection = $5`+whereVersion+` AND connection <> $5`, append(key, asJSON{connection})...)
	})
}

// Published returns the digest that a version stands for, or "" if it is new.
func (l *Ledger) Published(ctx context.Context, tenant string, kind Kind, v spec.Version) (string, error) {
	return view(ctx, l, func(tx *Tx) (string, error) { return tx.published(tenant, kind, v) })
}

func (tx *Tx) published(tenant string, kind Kind, v spec.Version) (digest string, err error) {
	if err = tx.get(`SELECT digest FROM versions`+whereVersion, versionArgs(tenant, kind, v), &digest); errors.Is(err, ErrNotFound) {
		return "", nil
	}
	return digest, err
}

// endpoint is the part of a published capability that changes.
type endpoint struct {
	connection spec.Connection
	sighted    ObservedTool
}

func (l *Ledger) endpoint(ctx context.Context, tenant string, v spec.Version) (endpoint, error) {
	return l.caches.endpoints.Get(ctx, cacheKey{tenant, v.String()}, func() (endpoint, error) {
		return view(ctx, l, func(tx *Tx) (found endpoint, err error) {
			err = tx.get(`SELECT connection, sighted FROM versions`+whereVersion, versionArgs(tenant, KindCapability, v),
				asJSON{&found.connection}, asJSON{&found.sighted})
			return found, err
		})
	})
}

// Connection returns a capability's connection as it was last seen.
func (l *Ledger) Connection(ctx context.Context, tenant string, v spec.Version) (spec.Connection, error) {
	found, err := l.endpoint(ctx, tenant, v)
	return found.connection, err
}

// Resolution is what a Release's references come to.
type Resolution struct {
	// Pin is nil if anything is missing, or a reference is wrong.
	Pin *pack.Pin
	// Missing are the references to what has not been published.
	Missing []spec.Ref
	// Faults say why the pin may not serve. Their paths are relative to the pin.
	Faults contract.Faults
}

// Drafts are packs and capabilities that need not have been published.
type Drafts struct {
	Packs        []*pack.Pack
	Capabilities []*pack.Capability
}

// Resolve finds a pin's pack and capabilities among those that were ever published.
func (l *Ledger) Resolve(ctx context.Context, tenant string, refs spec.Pin) (Resolution, error) {
	return l.ResolveWith(ctx, tenant, refs, Drafts{})
}

// ResolveWith looks among drafts first.
func (l *Ledger) ResolveWith(ctx context.Context, tenant string, refs spec.Pin, drafts Drafts) (Resolution, error) {
	r := &resolver{ledger: l, tenant: tenant}
	p := catalog[spec.Pack, pack.Pack]{
		KindPack, l.caches.packs, drafts.Packs, pack.Load, pack.Digest, func(p *pack.Pack) spec.Version { return p.Version },
	}.find(ctx, r, "pack", refs.Pack)
	capabilities := make([]*pack.Capability, len(refs.Capabilities))
	for i, ref := range refs.Capabilities {
		capabilities[i] = catalog[spec.Definition, pack.Capability]{
			KindCapability, l.caches.capabilities, drafts.Capabilities, pack.LoadCapability, pack.CapabilityDigest,
			func(c *pack.Capability) spec.Version { return c.Version },
		}.find(ctx, r, fmt.Sprintf("capabilities[%d]", i), ref)
	}
	if r.err == nil && len(r.Missing) == 0 && len(r.Faults) == 0 {
		r.Pin, r.Faults = pack.NewPin(p, capabilities)
	}
	return r.Resolution, r.err
}

type resolver struct {
	Resolution
	ledger *Ledger
	tenant string
	err    error
}

// catalog is where the versions of one kind are found: S as stored, T as prepared.
type catalog[S, T any] struct {
	kind    Kind
	cache   *memo.Cache[cacheKey, *T]
	drafts  []*T
	prepare func(S) (*T, contract.Faults)
	digest  func(S) (string, error)
	version func(*T) spec.Version
}

// find returns what a reference names, or tells the resolver why it cannot.
func (c catalog[S, T]) find(ctx context.Context, r *resolver, path string, ref spec.Ref) *T {
	version, err := ref.Parse()
	if err != nil {
		r.Faults.Addf(path, "%v", err)
		return nil
	}
	var found *T
	if i := slices.IndexFunc(c.drafts, func(draft *T) bool { return c.version(draft).String() == version.String() }); i >= 0 {
		found = c.drafts[i]
	} else if found, err = c.published(ctx, r, version); err != nil {
		r.err = err
		return nil
	}
	if found == nil {
		r.Missing = append(r.Missing, ref)
	} else if digest := c.version(found).Digest; version.Digest != "" && version.Digest != digest {
		r.Faults.Addf(path, "%s has the digest %s here, not the one pinned; pin that digest, or publish the content under a new version", version, digest)
	}
	return found
}

func (c catalog[S, T]) published(ctx context.Context, r *resolver, version spec.Version) (_ *T, err error) {
	if version.Digest, err = r.ledger.Published(ctx, r.tenant, c.kind, version); err != nil || version.Digest == "" {
		return nil, err
	}
	return c.cache.Get(ctx, cacheKey{r.tenant, version.Digest}, func() (*T, error) { return c.load(ctx, r, version) })
}

// load prepares stored content, once it has checked that it is what its digest says.
func (c catalog[S, T]) load(ctx context.Context, r *resolver, v spec.Version) (*T, error) {
	content, err := view(ctx, r.ledger, func(tx *Tx) (content S, err error) {
		err = tx.get(`SELECT data FROM versions`+whereVersion, versionArgs(r.tenant, c.kind, v), asJSON{&content})
		return content, err
	})
	if err != nil {
		return nil, err
	}
	if actual, err := c.digest(content); err != nil || actual != v.Digest {
		return nil, &record.TamperError{Problem: fmt.Sprintf("the stored %s %s does not match its digest", c.kind, v)}
	}
	prepared, faults := c.prepare(content)
	if len(faults) > 0 {
		return nil, fmt.Errorf("the stored %s %s: %w", c.kind, v, faults)
	}
	return prepared, nil
}

// Pin returns a pin that a Release's history names.
func (l *Ledger) Pin(ctx context.Context, tenant, digest string) (*pack.Pin, error) {
	return l.caches.pins.Get(ctx, cacheKey{tenant, digest}, func() (*pack.Pin, error) {
		refs, err := view(ctx, l, func(tx *Tx) (refs spec.Pin, err error) {
			err = tx.get(`SELECT data FROM pins WHERE tenant = $1 AND digest = $2`, args{tenant, digest}, asJSON{&refs})
			return refs, err
		})
		if err != nil {
			return nil, err
		}
		switch resolution, err := l.Resolve(ctx, tenant, refs); {
		case err != nil:
			return nil, err
		case len(resolution.Missing) > 0:
			return nil, fmt.Errorf("%s: %w", resolution.Missing[0], ErrNotFound)
		case resolution.Pin == nil || resolution.Pin.Digest != digest:
			return nil, &record.TamperError{Problem: "the stored pin " + digest + " does not match its digest"}
		default:
			return resolution.Pin, nil
		}
	})
}
