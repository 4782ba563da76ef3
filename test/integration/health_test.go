package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/test/harness"
)

var kstatusOf = map[string]kstatus.Status{
	harness.Healthy: kstatus.CurrentStatus, harness.Progressing: kstatus.InProgressStatus, harness.Degraded: kstatus.FailedStatus,
}

// wantStatus requires that kstatus, by which Flux and Helm wait, reads an object as Argo CD's health says.
func wantStatus(t *testing.T, object client.Object, health string) {
	t.Helper()
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	must(t, err)
	got, err := kstatus.Compute(&unstructured.Unstructured{Object: fields})
	must(t, err)
	if got.Status != kstatusOf[health] {
		t.Errorf("kstatus reads %s as %s (%s), want %s", object.GetName(), got.Status, got.Message, kstatusOf[health])
	}
}

// wantHealth requires that Argo CD and kstatus agree on an object as it is now, and that Argo CD's message has some words.
func (f fixture) wantHealth(object client.Object, health string, words ...string) {
	f.t.Helper()
	var live unstructured.Unstructured
	live.SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
	must(f.t, cluster.Client.Get(f.t.Context(), client.ObjectKeyFromObject(object), &live))
	wantStatus(f.t, &live, health)

	manifest, err := live.MarshalJSON()
	must(f.t, err)
	got := harness.ArgoHealth(f.t, cluster.NeedTool(f.t, "argocd"), filepath.Join(cluster.Root, harness.HealthChecks), manifest)
	if got.Status != health {
		f.t.Errorf("Argo CD reads %s as %+v, want %s", object.GetName(), got, health)
	}
	wantText(f.t, got.Message, words...)
}

func TestWhatTheManagerHasNotSeenIsProgressing(t *testing.T) {
	f := newFixture(t)
	must(t, f.tryApply(f.Objects...))
	capability := f.Capabilities[harness.Pay]
	must(t, cluster.AwaitReady(t.Context(), f.Pack, capability, f.Gate, f.Release))

	// The webhooks stop with the manager, and would refuse every change.
	deleteValidatingWebhooks(t)
	restoreManager(t)
	must(t, cluster.Manager.Stop())
	f.Release.Spec.Promotion, f.Gate.Spec.TTL, capability.Spec.Connection.Timeout = spec.OnPass, "1h", "7s"
	changed := []client.Object{f.Release, f.Gate, capability, f.looserPack("1.1.0")}
	must(t, f.tryApply(changed...))
	for _, object := range changed {
		f.wantHealth(object, harness.Progressing)
	}

	must(t, cluster.Manager.Start(t.Context()))
	must(t, cluster.AwaitReady(t.Context(), changed...))
	for _, object := range changed {
		f.wantHealth(object, harness.Healthy)
	}
}

func TestHealthFollowsAPromotionAndARollback(t *testing.T) {
	t.Parallel()
	f, looser := newGatedFixture(t)
	release := &f.Release.Spec

	release.Candidate = &looser
	f.applyRelease()
	f.wantHealth(f.Release, harness.Healthy, firstPack+" serves", "Candidate", "has not passed")

	next := f.looserPack("1.2.0")
	release.Active, release.Candidate, release.Promotion = f.pinOf(next), nil, spec.OnPass
	f.applyRelease()
	f.wantHealth(f.Release, harness.Progressing, "shop.refunds@1.2.0 has not been applied")

	request := f.signOffRequest(f.publish(next))
	f.wantHealth(f.Release, harness.Progressing, request)
	f.approve(request)
	f.awaitReason(writv1.ReasonServing)
	f.wantHealth(f.Release, harness.Healthy, "shop.refunds@1.2.0 serves")

	f.kubectl(f.Admin, "writ", "rollback", f.Release.Name, "--reason=pays too much")
	// A GitOps tool applies the withdrawn pin again at each sync.
	for range 2 {
		must(t, f.tryApply(next, f.Release))
	}
	f.reconcile()
	f.wantHealth(f.Release, harness.Degraded, "admin", "pays too much")
	f.wantServing(firstPack)

	release.Active = f.pinOf(f.Pack)
	f.applyRelease()
	f.wantHealth(f.Release, harness.Healthy, firstPack+" serves")
}

func TestHelmWaitsForTheActivePin(t *testing.T) {
	t.Parallel()
	program, chart, f := cluster.NeedTool(t, "helm"), t.TempDir(), newFixture(t)
	must(t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	must(t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: refunds, version: 1.0.0}"), 0o600))
	must(t, os.WriteFile(filepath.Join(chart, "templates", "all.yaml"), []byte(`{{ .Files.Get "all.yaml" }}`), 0o600))
	upgrade := func(timeout string) error {
		manifest, err := harness.Manifest(f.Objects...)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(chart, "all.yaml"), manifest, 0o600))
		cmd := exec.CommandContext(t.Context(), program, "upgrade", "--install", "refunds", chart, "--wait", "--timeout", timeout)
		cmd.Env = []string{"KUBECONFIG=" + f.Admin.Kubeconfig, "HOME=" + t.TempDir()}
		_, err = harness.Output(cmd)
		return err
	}
	timeout := harness.Timeout.String()

	must(t, upgrade(timeout))
	f.wantHealth(f.Release, harness.Healthy)

	next := f.looserPack("1.1.0")
	f.Release.Spec.Active, f.Release.Spec.Promotion = f.pinOf(next), spec.OnPass
	// No wait would be long enough for a pack that is not there.
	wantError(t, upgrade("3s"), "context deadline exceeded")

	// A case of 1.0.0 fails under it, and nobody is named to accept that.
	f.Objects = append(f.Objects, next)
	wantError(t, upgrade(timeout), "Release", "Failed")
	f.awaitReason(writv1.ReasonGateFailed)
}
