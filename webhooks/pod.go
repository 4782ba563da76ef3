package webhooks

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/contract"
	"github.com/writ-dev/writ/internal/manager/cluster"
)

// validatePod refuses a pod whose agent could bypass its gateway.
func (w *Webhooks) validatePod(ctx context.Context, r *review[corev1.Pod]) error {
	const labelPath = "metadata.labels[" + v1alpha1.LabelRelease + "]"
	pod := r.object
	name, labelled := pod.Labels[v1alpha1.LabelRelease]
	switch {
	case !labelled:
		// The manager refuses its gateway from now on, and the label cannot be put back.
		return nil
	case name == "":
		r.faults.Addf(labelPath, "is empty; name a Release")
		return nil
	case r.old != nil && r.old.Labels[v1alpha1.LabelRelease] != name:
		r.faults.Addf(labelPath,
			"cannot be added to a running pod or changed, since that would not govern it; label the pod's template instead")
		return nil
	case r.old != nil:
		r.faults = checkUpdate(pod, r.old)
	default:
		release, exists, err := w.releaseOf(ctx, r.namespace, pod)
		if err != nil {
			return err
		}
		if !exists {
			r.warnings.Addf(labelPath, "there is no Release %s yet, so this pod's calls fail until there is", name)
		} else if !slices.Contains(release.ServiceAccounts, pod.Spec.ServiceAccountName) {
			r.faults.Addf("spec.serviceAccountName", "Release %s does not list the service account %s; add it to its spec.serviceAccounts",
				name, pod.Spec.ServiceAccountName)
		}
		r.faults = append(r.faults, w.Sidecar.checkInjected(pod, name, release)...)
	}
	r.faults = append(r.faults, checkIsolation(pod)...)
	for _, use := range cluster.SecretUses(pod) {
		if isCredential, err := w.Cluster.IsCredential(ctx, r.namespace, use.Name); err != nil {
			return err
		} else if isCredential {
			r.faults.Addf(use.Path,
				"the Secret %s holds a Capability's credential, which the agent must not have; remove it from the pod", use.Name)
		}
	}
	return nil
}

func checkUpdate(pod, old *corev1.Pod) contract.Faults {
	var faults contract.Faults
	for i, container := range pod.Spec.InitContainers {
		before := cluster.InitContainer(old, container.Name)
		if isInjected(container.Name) && before != nil && before.Image != container.Image {
			faults.Addf(fmt.Sprintf("spec.initContainers[%d].image", i), "is Writ's to choose; recreate the pod to get the current gateway")
		}
	}
	return faults
}

// checkInjected refuses a pod whose Writ containers are missing, or differ from what Writ injects.
func (s Sidecar) checkInjected(pod *corev1.Pod, name string, release spec.Release) contract.Faults {
	var faults contract.Faults
	wanted := s.containers(name, release)
	for _, container := range cluster.Containers(pod) {
		i := slices.IndexFunc(wanted, func(want corev1.Container) bool { return want.Name == container.Name })
		isInit := strings.HasPrefix(container.Path, "spec.initContainers")
		if isInjected(container.Name) && (i < 0 || !isInit || !isAsInjected(container.Container, wanted[i])) {
			faults.Addf(container.Path,
				"%s is not the sidecar that Writ injects; remove it from the pod, and Writ adds its own", container.Name)
		}
	}
	for _, want := range wanted {
		if cluster.InitContainer(pod, want.Name) == nil {
			faults.Addf("spec.initContainers", "lacks %s; remove any %s from the pod, and check the install with: kubectl writ doctor",
				want.Name, v1alpha1.GatewayContainer)
		}
	}
	if len(faults) == 0 && release.Containment == spec.ContainmentNetwork && pod.Spec.InitContainers[0].Name != v1alpha1.NetworkContainer {
		faults.Addf("spec.initContainers[0]",
			"would run before the network is contained; have whatever added it put it after %s", v1alpha1.NetworkContainer)
	}
	ownDNS := pod.Spec.DNSPolicy == corev1.DNSNone || (pod.Spec.DNSConfig != nil && len(pod.Spec.DNSConfig.Nameservers) > 0)
	if ownDNS || len(pod.Spec.HostAliases) > 0 {
		faults.Addf("spec", "hostAliases or name servers of its own could point the gateway, with a credential, at the agent; remove them")
	}
	return faults
}

// isAsInjected compares two containers. It ignores what the API server and other webhooks add to every container,
// such as resources and their own credentials.
func isAsInjected(got, want corev1.Container) bool {
	gatewayPrefixes := []string{"WRIT_", "GO", "SSL_", "LOCALDOMAIN", "RES_"}
	got.Env = slices.DeleteFunc(slices.Clone(got.Env), func(variable corev1.EnvVar) bool {
		return !slices.ContainsFunc(gatewayPrefixes, func(prefix string) bool { return strings.HasPrefix(variable.Name, prefix) })
	})
	got.VolumeMounts = slices.DeleteFunc(slices.Clone(got.VolumeMounts), func(mount corev1.VolumeMount) bool {
		at := path.Clean(mount.MountPath)
		return strings.HasPrefix(at, secretsDir) && !strings.HasPrefix(at, tokenDir)
	})
	got.Resources, got.ResizePolicy, got.ImagePullPolicy, got.TerminationMessagePath = want.Resources, nil, want.ImagePullPolicy, ""
	return equality.Semantic.DeepEqual(got, want)
}
