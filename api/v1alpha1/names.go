package v1alpha1

import "github.com/writ-dev/writ/api/spec"

const (
	// LabelRelease on a pod names the Release that governs it.
	LabelRelease = spec.LabelRelease
	// AnnotationAllowedOrigins on a Secret lists, with commas between them, the origins that it may be sent to.
	AnnotationAllowedOrigins = "writ.dev/allowed-origins"
	// FieldRef selects ContextPacks and Capabilities by the id@version that they published.
	FieldRef = "status.ref"
)

// What injection adds to a pod.
const (
	GatewayContainer = "writ-gateway"
	NetworkContainer = "writ-network"
	TokenVolume      = "writ-token"
	// EnvRelease in the gateway's container records the Release that the pod was
	// admitted for. Unlike the label, it cannot be changed afterwards.
	EnvRelease = "WRIT_RELEASE"
	// EnvAllowedHosts in the network's container lists the hosts to let through, with commas between them.
	EnvAllowedHosts = "WRIT_ALLOWED_HOSTS"
)
