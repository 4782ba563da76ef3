package webhooks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/gateway/contain"
	"github.com/writ-dev/writ/internal/manager/cluster"
	"github.com/writ-dev/writ/internal/uplink"
)

// unsafeCapabilities let a container read another container's files or memory.
var unsafeCapabilities = []corev1.Capability{"ALL", "SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO", "SYS_PTRACE", "DAC_READ_SEARCH", "BPF"}

// checkIsolation finds the ways in which a pod's own containers could reach the gateway's token, or undo its network rules.
func checkIsolation(pod *corev1.Pod) contract.Faults {
	var faults contract.Faults
	const reach = "would let the agent read the gateway's token and credentials; remove it"
	if share := pod.Spec.ShareProcessNamespace; share != nil && *share {
		faults.Addf("spec.shareProcessNamespace", reach)
	}
	if pod.Spec.HostPID {
		faults.Addf("spec.hostPID", reach)
	}
	if pod.Spec.HostNetwork {
		faults.Addf("spec.hostNetwork", "would let everything on the node call the gateway as this pod; remove it")
	}
	for i, volume := range pod.Spec.Volumes {
		mintsToken := slices.ContainsFunc(cluster.ProjectedSources(volume), func(source corev1.VolumeProjection) bool {
			return source.ServiceAccountToken != nil && source.ServiceAccountToken.Audience == uplink.Audience
		})
		isToken := mintsToken || volume.Name == v1alpha1.TokenVolume
		if volume.HostPath != nil || (isToken && !equality.Semantic.DeepEqual(volume, tokenVolume())) {
			faults.Addf(fmt.Sprintf("spec.volumes[%d]", i), "the volume %s "+reach, volume.Name)
		}
	}
	for i, container := range pod.Spec.EphemeralContainers {
		if isInjected(container.TargetContainerName) {
			faults.Addf(fmt.Sprintf("spec.ephemeralContainers[%d].targetContainerName", i), reach)
		}
	}
	for _, container := range cluster.Containers(pod) {
		if isInjected(container.Name) {
			continue
		}
		security := cmp.Or(container.SecurityContext, &corev1.SecurityContext{})
		if slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == v1alpha1.TokenVolume }) {
			faults.Addf(container.Path+".volumeMounts", "mounting %s "+reach, v1alpha1.TokenVolume)
		}
		privileged := security.Privileged != nil && *security.Privileged
		if privileged || adds(security, func(c corev1.Capability) bool { return slices.Contains(unsafeCapabilities, c) }) {
			faults.Addf(container.Path+".securityContext", "being privileged, or having such a capability, "+reach)
		}
		if cluster.InitContainer(pod, v1alpha1.NetworkContainer) != nil {
			faults = append(faults, checkContained(pod, security).Under(container.Path+".securityContext")...)
		}
	}
	return faults
}

// adds reports whether a container adds a matching capability. Like container runtimes, it ignores case and the CAP_ prefix.
func adds(security *corev1.SecurityContext, matches func(corev1.Capability) bool) bool {
	return security.Capabilities != nil && slices.ContainsFunc(security.Capabilities.Add, func(c corev1.Capability) bool {
		return matches(corev1.Capability(strings.TrimPrefix(strings.ToUpper(string(c)), "CAP_")))
	})
}

// checkContained refuses a container that could change the network rules, send raw packets, or run as the gateway's user.
func checkContained(pod *corev1.Pod, security *corev1.SecurityContext) contract.Faults {
	var faults contract.Faults
	const why = ", or the agent could undo Network containment"
	user := cmp.Or(security.RunAsUser, cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{}).RunAsUser)
	if user == nil || *user == contain.GatewayUser {
		faults.Addf("runAsUser", "must be set, here or for the pod, to another user than the gateway's (%d)"+why, contain.GatewayUser)
	}
	if escalates := security.AllowPrivilegeEscalation; escalates == nil || *escalates {
		faults.Addf("allowPrivilegeEscalation", "must be false"+why)
	}
	if security.Capabilities == nil || !slices.Contains(security.Capabilities.Drop, "ALL") ||
		adds(security, func(c corev1.Capability) bool { return c != "NET_BIND_SERVICE" }) {
		faults.Addf("capabilities", "must drop ALL and add at most NET_BIND_SERVICE"+why)
	}
	return faults
}
