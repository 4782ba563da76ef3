package runs

import (
	"context"
	"net/http"

	"github.com/writ-dev/writ/internal/core/profile"
)

// CodeControlUnsupported means that the environment lacks a control which the pack's profiles require.
const CodeControlUnsupported = "required_control_unsupported"

// requireControls refuses a pin that the environment, as it is now, does not support. The
// environment has no gates and can weaken at any time, and a rollback waits for nothing.
// It reads only caches.
func (c *session) requireControls(ctx context.Context) (err error) {
	if !profile.Demanded(c.pin) {
		return nil
	}
	var environment profile.Environment
	if environment.Release, err = c.admitted(ctx, c.Gateway); err != nil {
		return err
	}
	if environment.Gates, err = c.cluster.Gates(ctx, c.Namespace, false); err != nil {
		return err
	}
	if environment.Connections, err = c.ledger.Connections(ctx, c.Tenant, c.pin); err != nil {
		return err
	}
	if unmet := profile.Admit(c.pin, environment); len(unmet) > 0 {
		return failure(http.StatusFailedDependency, CodeControlUnsupported,
			"Nothing was sent. An admin can see all that is missing with: kubectl writ status "+c.Release+" -n "+c.Namespace,
			"Release %s may not serve %s, since %s.", c.Release, c.pin.Pack.Version, unmet[0])
	}
	return nil
}
