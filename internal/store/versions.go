package store

import (
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/record"
)

// ObservedTool is what gateways have seen of a capability's tool on its MCP server.
type ObservedTool struct {
	// First is the tool as it was at the first call, for a version that declares no fingerprint.
	First *spec.Fingerprint `json:"first,omitempty"`
	// Drift says how the tool differed at the latest call. It is empty if it did not.
	Drift string `json:"drift,omitempty"`
}

// Endpoint is the part of a published capability that can change.
type Endpoint struct {
	Connection spec.Connection
	Observed   ObservedTool
}

// Versions is the table of a tenant's published packs and capabilities, with the pins that combine them.
type Versions struct {
	tx     *Tx
	tenant string
}

// Versions returns the table.
func (tx *Tx) Versions(tenant string) Versions { return Versions{tx, tenant} }

const whereVersion = ` WHERE tenant = $1 AND kind = $2 AND id = $3 AND version = $4`

func (t Versions) key(kind record.DocumentKind, v spec.Version, more ...any) args {
	return append(args{t.tenant, string(kind), v.ID, v.Version}, more...)
}

// Digest returns the digest that a version stands for, or "" if it is not published.
func (t Versions) Digest(kind record.DocumentKind, v spec.Version) (string, error) {
	digest, err := one(t.tx, `SELECT digest FROM versions`+whereVersion, t.key(kind, v), column[string])
	return digest, IgnoreNotFound(err)
}

// Add stores a new version. A pack has no connection.
func (t Versions) Add(kind record.DocumentKind, v spec.Version, content any, connection *spec.Connection) error {
	return t.tx.exec(`INSERT INTO versions (tenant, kind, id, version, digest, data, connection) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		t.key(kind, v, v.Digest, asJSON{content}, asJSON{connection})...)
}

// Decode reads the content of a version into a value.
func (t Versions) Decode(kind record.DocumentKind, v spec.Version, into any) error {
	return t.tx.get(`SELECT data FROM versions`+whereVersion, t.key(kind, v), asJSON{into})
}

// EachVersion passes the content of every version of a kind to visit.
func EachVersion[T any](t Versions, kind record.DocumentKind, visit func(T)) error {
	return t.tx.Read(func(r Reader) {
		each(r, `SELECT data FROM versions WHERE tenant = $1 AND kind = $2`, args{t.tenant, string(kind)}, jsonColumn[T], visit)
	})
}

// Endpoint returns that of a capability, or ErrNotFound.
func (t Versions) Endpoint(v spec.Version) (Endpoint, error) {
	return one(t.tx, `SELECT connection, sighted FROM versions`+whereVersion, t.key(record.DocumentCapability, v),
		func(e *Endpoint) []any { return []any{asJSON{&e.Connection}, asJSON{&e.Observed}} })
}

// SetConnection replaces a capability's connection.
func (t Versions) SetConnection(v spec.Version, connection spec.Connection) error {
	return t.tx.exec(`UPDATE versions SET connection = $5`+whereVersion+` AND connection <> $5`,
		t.key(record.DocumentCapability, v, asJSON{connection})...)
}

// SetObserved replaces what is known of a capability's tool.
func (t Versions) SetObserved(v spec.Version, observed ObservedTool) error {
	return t.tx.exec(`UPDATE versions SET sighted = $5`+whereVersion, t.key(record.DocumentCapability, v, asJSON{observed})...)
}

// AddPin stores the exact references of a pin, unless they are stored already.
func (t Versions) AddPin(digest string, refs spec.Pin) error {
	return t.tx.exec(`INSERT INTO pins (tenant, digest, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, t.tenant, digest, asJSON{refs})
}

// Pin returns them, or ErrNotFound.
func (t Versions) Pin(digest string) (spec.Pin, error) {
	return one(t.tx, `SELECT data FROM pins WHERE tenant = $1 AND digest = $2`, args{t.tenant, digest}, jsonColumn[spec.Pin])
}

// Documents returns the next few versions and pins, in order of digest.
func (t Versions) Documents(afterDigest string) ([]record.Document, error) {
	return all(t.tx, `SELECT kind, digest, data FROM versions WHERE tenant = $1 AND digest > $2
		UNION ALL SELECT 'pin', digest, data FROM pins WHERE tenant = $1 AND digest > $2 ORDER BY 2 LIMIT 16`,
		args{t.tenant, afterDigest}, func(d *record.Document) []any { return []any{&d.Kind, &d.Digest, (*[]byte)(&d.Content)} })
}
