package runs

import (
	"context"
	"net/http"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/uplink"
)

// checkSecretAccess refuses a write that the agent could also make without the gateway, by getting its Secret from Kubernetes.
func (a *attempt) checkSecretAccess(ctx context.Context, order *uplink.Dispatch) error {
	if !order.Write || a.release.Containment == spec.ContainmentNone {
		return nil
	}
	how, err := a.cluster.Exposure(ctx, a.Namespace, a.ServiceAccount, a.connection)
	if err != nil || how == "" {
		return err
	}
	// The Release says how. The agent is not told the way round.
	return failure(http.StatusFailedDependency, CodeCredentialUnavailable,
		"Nothing was sent. Tell the user that it is on hold. An admin can see what to remove with: kubectl writ status "+a.Release+" -n "+a.Namespace,
		"%s is refused, since the service account %s has permissions that the Release's containment does not allow.", order.Capability, a.ServiceAccount)
}
