package ledger

import (
	"context"

	"github.com/writ-dev/writ/api/spec"
)

// ObservedTool is what gateways have found of a capability's tool on its MCP server.
type ObservedTool struct {
	// First is the tool as it was when a version that declares no fingerprint was first called.
	First *spec.Fingerprint `json:"first,omitempty"`
	// Drift says how the tool differed at the latest call. It is empty if it did not.
	Drift string `json:"drift,omitempty"`
}

// Sighted returns what is known of a published capability's tool.
func (l *Ledger) Sighted(ctx context.Context, tenant string, v spec.Version) (ObservedTool, error) {
	found, err := l.endpoint(ctx, tenant, v)
	return found.sighted, err
}

// Sight changes what is known of it.
func (l *Ledger) Sight(ctx context.Context, tenant string, v spec.Version, change func(ObservedTool) ObservedTool) error {
	defer l.caches.endpoints.Forget()
	return l.Update(ctx, func(tx *Tx) error {
		var sighted ObservedTool
		key := versionArgs(tenant, KindCapability, v)
		if err := tx.get(`SELECT sighted FROM versions`+whereVersion, key, asJSON{&sighted}); err != nil {
			return err
		}
		return tx.exec(`UPDATE versions SET sighted = $5`+whereVersion, append(key, asJSON{change(sighted)})...)
	})
}
