package runs

import (
	"context"
	"net/http"
	"slices"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/uplink"
)

// Credential is what the Secrets of a connection hold.
type Credential struct {
	// Value is that of credential.secretRef: a token, a key or an OAuth client's secret.
	Value string
	// Certificate is that of clientCertificate.
	Certificate *uplink.Certificate
}

// addCredential gives an order all that proves Writ to its upstream.
func (a *attempt) addCredential(ctx context.Context, order *uplink.Dispatch) error {
	const fix = "Nothing was sent. An admin must correct the Capability's connection or its Secret."
	if !a.connection.HasCredential() {
		if order.Write && a.release.Containment.Effective() == spec.ContainmentCredentials {
			return failure(http.StatusFailedDependency, CodeCredentialUnavailable, fix,
				"%s is a write with no credential, which Credentials containment does not allow.", order.Capability)
		}
		return nil
	}
	if err := a.mayHoldCredential(order.Capability); err != nil {
		return err
	}
	if err := a.checkSecretAccess(ctx, order); err != nil {
		return err
	}
	held, err := a.cluster.Credential(ctx, a.Namespace, a.connection)
	if err != nil {
		return failure(http.StatusFailedDependency, CodeCredentialUnavailable, fix, "%s has no usable credential: %v.", order.Capability, err)
	}
	order.Certificate = held.Certificate
	credential := a.connection.Credential
	if credential == nil {
		return nil
	}
	order.Secrets = []string{held.Value}
	if credential.OAuth != nil {
		order.OAuth = &uplink.OAuth{OAuth: *credential.OAuth, ClientSecret: held.Value, Header: credential.Header}
		return nil
	}
	name, value := spec.CredentialHeader(credential.Header, held.Value)
	order.Headers[name] = value
	return nil
}

// mayHoldCredential refuses a gateway that could not use the connection's credential, or keep it from its agent.
func (a *attempt) mayHoldCredential(capability string) error {
	// Admission cannot know of a Secret that becomes a credential only later.
	for _, name := range a.connection.SecretNames() {
		if slices.Contains(a.Secrets, name) {
			return failure(http.StatusFailedDependency, CodeCredentialUnavailable,
				"Nothing was sent. An admin must remove the Secret from the pod, and replace its content.",
				"The pod %s can read the Secret %s, which is the credential of %s.", a.Pod, name, capability)
		}
	}
	if a.connection.ActsAsUser() && a.release.Identity == nil {
		return failure(http.StatusFailedDependency, CodeCredentialUnavailable, "Nothing was sent. An admin must set the Release's spec.identity.",
			"%s acts as the user, but Release %s verifies no users.", capability, a.Release)
	}
	if a.connection.ActsAsUser() && a.user == nil {
		return failure(http.StatusUnauthorized, CodeTokenInvalid, "Nothing was sent. Call again with the user's token.",
			"%s acts as the user, but the call came with no user's token.", capability)
	}
	var needed []string
	if a.connection.OAuth() != nil {
		needed = append(needed, uplink.FeatureOAuth)
	}
	if a.connection.ClientCertificate != nil {
		needed = append(needed, uplink.FeatureClientCertificate)
	}
	return a.has(capability, needed)
}
