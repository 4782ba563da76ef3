package integration

import (
	"context"
	"net/http"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/gateway/contain"
	"github.com/writ-dev/writ/internal/manager/dispatch"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/internal/uplink"
	"github.com/writ-dev/writ/test/harness"
)

// admit returns the example's pod, after a change, as a dry run admits it.
func (f fixture) admit(change func(*corev1.PodSpec)) (*corev1.Pod, error) {
	pod := f.Pod.DeepCopy()
	pod.Name = "trial"
	change(&pod.Spec)
	return pod, cluster.Client.Create(f.t.Context(), pod, client.DryRunAll)
}

// unrestrict leaves Writ alone to refuse a pod.
func (f fixture) unrestrict() {
	f.kubectl(f.Admin, "label", "namespace", f.Namespace, "pod-security.kubernetes.io/enforce-")
}

func withVolume(source corev1.VolumeSource) func(*corev1.PodSpec) {
	return func(pod *corev1.PodSpec) {
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "extra", VolumeSource: source})
	}
}

func projecting(source corev1.VolumeProjection) func(*corev1.PodSpec) {
	return withVolume(corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{source}}})
}

func TestAPodThatCouldReachACredentialIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t).start()
	f.unrestrict()
	f.kubectl(f.Admin, "create", "serviceaccount", "stranger")
	shop := corev1.LocalObjectReference{Name: f.Secret.Name}
	for name, c := range map[string]struct {
		change func(*corev1.PodSpec)
		want   string
	}{
		"the Secret as a volume": {withVolume(corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: shop.Name}}), "Capability's credential"},
		"the Secret projected":   {projecting(corev1.VolumeProjection{Secret: &corev1.SecretProjection{LocalObjectReference: shop}}), "Capability's credential"},
		"the Secret in env": {func(pod *corev1.PodSpec) {
			from := &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: shop, Key: "credential"}}
			pod.Containers[0].Env = []corev1.EnvVar{{Name: "KEY", ValueFrom: from}}
		}, "Capability's credential"},
		"the Secret in envFrom": {func(pod *corev1.PodSpec) {
			pod.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: shop}}}
		}, "spec.containers[0].envFrom[0]"},
		"a token of its own": {
			projecting(corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Audience: uplink.Audience, Path: "t"}}), "gateway's token",
		},
		"the gateway's volume": {func(pod *corev1.PodSpec) {
			pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: writv1.TokenVolume, MountPath: "/t"}}
		}, "volumeMounts"},
		"the node's files":   {withVolume(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}), "gateway's token"},
		"shared processes":   {func(pod *corev1.PodSpec) { pod.ShareProcessNamespace = new(true) }, "spec.shareProcessNamespace"},
		"the node's network": {func(pod *corev1.PodSpec) { pod.HostNetwork = true }, "spec.hostNetwork"},
		"a sidecar of its own": {func(pod *corev1.PodSpec) {
			pod.InitContainers = []corev1.Container{{Name: writv1.GatewayContainer, Image: "mine"}}
		}, "is not the sidecar that Writ injects"},
		"names of its own": {func(pod *corev1.PodSpec) {
			pod.HostAliases = []corev1.HostAlias{{IP: "127.0.0.1", Hostnames: []string{"shop"}}}
		}, "hostAliases"},
		"another service account": {func(pod *corev1.PodSpec) { pod.ServiceAccountName = "stranger" }, "does not list the service account stranger"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := f.admit(c.change)
			wantError(t, err, c.want)
		})
	}
}

func TestARunningPodCannotBeMadeToLookGovernedOrOpenedUp(t *testing.T) {
	t.Parallel()
	f := newFixture(t).start()
	f.unrestrict()
	f.kubectl(f.Admin, "run", "plain", "--image=agent", `--overrides={"spec":{"serviceAccountName":"support-agent"}}`)
	for want, args := range map[string][]string{
		"cannot be added to a running pod": {"label", "pod", "plain", writv1.LabelRelease + "=refunds"},
		"or changed":                       {"label", "--overwrite", "pod", f.Pod.Name, writv1.LabelRelease + "=another"},
		"is Writ's to choose":              {"set", "image", "pod/" + f.Pod.Name, writv1.GatewayContainer + "=mine"},
		"targetContainerName":              {"debug", f.Pod.Name, "--image=tools", "--profile=baseline", "--target=" + writv1.GatewayContainer},
		"privileged":                       {"debug", f.Pod.Name, "--image=tools", "--profile=sysadmin"},
	} {
		_, err := f.Admin.Kubectl(t.Context(), args...)
		wantError(t, err, want)
	}
	f.kubectl(f.Admin, "debug", f.Pod.Name, "--image=tools", "--profile=restricted")
}

func TestInjectionOnlyAddsAndComesFirst(t *testing.T) {
	t.Parallel()
	f := newFixture(t).start()
	pod, err := f.admit(func(pod *corev1.PodSpec) {
		own := *pod.Containers[0].DeepCopy()
		own.Name, own.RestartPolicy = "own-sidecar", new(corev1.ContainerRestartPolicyAlways)
		pod.InitContainers = []corev1.Container{own}
	})
	must(t, err)
	inits := pod.Spec.InitContainers
	if len(inits) != 2 || inits[0].Name != writv1.GatewayContainer || inits[1].RestartPolicy == nil ||
		!slices.ContainsFunc(inits[1].Env, func(variable corev1.EnvVar) bool { return variable.Name == "WRIT_URL" }) {
		t.Fatalf("the init containers are %+v", inits)
	}
	// So it is when the webhook is invoked again, or a pod is made from a copy of another.
	again, err := f.admit(func(spec *corev1.PodSpec) { pod.Spec.DeepCopyInto(spec) })
	must(t, err)
	if again.Spec.String() != pod.Spec.String() {
		t.Errorf("a second injection changed\n%v\nto\n%v", pod.Spec, again.Spec)
	}
}

func TestNetworkContainmentRefusesWhatCouldUndoIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t).start()
	f.unrestrict()
	f.Release.Spec.Containment, f.Release.Spec.AllowedHosts = spec.ContainmentNetwork, []string{"localhost"}
	_, err := f.Admin.Apply(t.Context(), f.Release)
	must(t, err)
	must(t, cluster.AwaitReady(t.Context(), f.Release))

	_, err = f.Agent(harness.SupportRep()).Open(t.Context(), harness.OpenRequest{})
	wantRefusal(t, err, http.StatusForbidden, sessions.CodeGatewayRefused, "Restart the pod")

	secured := func(change func(*corev1.SecurityContext)) func(*corev1.PodSpec) {
		return func(pod *corev1.PodSpec) {
			pod.Containers[0].SecurityContext.RunAsUser = new(int64(1000))
			change(pod.Containers[0].SecurityContext)
		}
	}
	pod, err := f.admit(secured(func(*corev1.SecurityContext) {}))
	if must(t, err); pod.Spec.InitContainers[0].Name != writv1.NetworkContainer {
		t.Errorf("the first init container is %s", pod.Spec.InitContainers[0].Name)
	}
	for want, change := range map[string]func(*corev1.SecurityContext){
		"runAsUser":                func(s *corev1.SecurityContext) { s.RunAsUser = new(int64(contain.GatewayUser)) },
		"allowPrivilegeEscalation": func(s *corev1.SecurityContext) { s.AllowPrivilegeEscalation = nil },
		"capabilities":             func(s *corev1.SecurityContext) { s.Capabilities.Add = []corev1.Capability{"cap_net_admin"} },
	} {
		_, err := f.admit(secured(change))
		wantError(t, err, want, "undo Network containment")
	}
}

func TestWithoutTheManagerOnlyGovernedPodsAreRefused(t *testing.T) {
	f := newFixture(t).start()
	restoreManager(t)
	must(t, cluster.Manager.Stop())
	_, err := f.admit(func(*corev1.PodSpec) {})
	wantError(t, err, "pods.writ.dev")
	f.kubectl(f.Admin, "label", "pod", f.Pod.Name, "team=support")
	out, err := f.Admin.Kubectl(t.Context(), "writ", "doctor")
	wantError(t, err)
	wantText(t, out, "failed  The webhooks answer", "Check that writ-manager runs")

	delete(f.Pod.Labels, writv1.LabelRelease)
	_, err = f.admit(func(*corev1.PodSpec) {})
	must(t, err)
}

func TestASecretGoesOnlyWhereItAllowsAndMayBeRotated(t *testing.T) {
	t.Parallel()
	f := newFixture(t).start()
	run := f.newRun("ord_kettle")
	f.kubectl(f.Admin, "annotate", "--overwrite", "secret", f.Secret.Name, writv1.AnnotationAllowedOrigins+"=https://elsewhere.example")
	// Nothing touches the Release, so this also checks that the controllers resync by themselves.
	f.kubectl(f.Admin, "wait", "release/refunds", "--for=condition=Ready=False", "--timeout="+harness.Timeout.String())
	_, err := run.Call(t.Context(), harness.RefundCall("ord_kettle", 1200))
	wantRefusal(t, err, http.StatusFailedDependency, dispatch.CodeCredentialUnavailable, writv1.AnnotationAllowedOrigins)

	f.Secret.StringData["credential"] = "rotated"
	f.Upstream.Handle("POST /refunds", f.Shop.Handler("rotated"))
	_, err = f.Admin.Apply(t.Context(), f.Secret)
	must(t, err)
	must(t, harness.Eventually(t.Context(), "the new credential", func(ctx context.Context) error {
		_, err := run.Call(ctx, harness.RefundCall("ord_kettle", 1200))
		return err
	}))
	f.wantPaid("ord_kettle", 1200)
}
