package integration

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/test/harness"
)

const firstPack = "shop.refunds@1.0.0"

// newGatedFixture serves 1.0.0 under a sign-off by the finance leads, and records a refund
// that waits for approval. It returns the pin of a published 1.1.0, which would pay that at once.
func newGatedFixture(t *testing.T) (fixture, spec.Pin) {
	t.Helper()
	f := newFixture(t)
	f.Release.Spec.Gates.Approval = "release-signoff"
	f.Objects = append(f.Objects, f.signOffGate("release-signoff", harness.FinanceLeads))
	f.start()
	f.ask(f.newRun("ord_chair"), harness.RefundCall("ord_chair", 4200))
	return f, f.publish(f.looserPack("1.1.0"))
}

func (f fixture) signOffGate(name, group string) *writv1.ApprovalGate {
	return &writv1.ApprovalGate{
		TypeMeta: f.Gate.TypeMeta, ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: name},
		Spec: spec.Gate{Role: "release_owner", Groups: []string{group}},
	}
}

func (f fixture) looserPack(version string) *writv1.ContextPack {
	f.t.Helper()
	text, err := cluster.LooserPack(version)
	must(f.t, err)
	objects, err := cluster.Read([]byte(text))
	must(f.t, err)
	objects[0].SetNamespace(f.Namespace)
	return objects[0].(*writv1.ContextPack)
}

func (f fixture) pinOf(pack *writv1.ContextPack) spec.Pin {
	return spec.Pin{Pack: spec.Ref("shop.refunds@" + strings.TrimPrefix(pack.Name, "refunds-")), Capabilities: f.Release.Spec.Active.Capabilities}
}

func (f fixture) publish(pack *writv1.ContextPack) spec.Pin {
	f.t.Helper()
	must(f.t, f.tryApply(pack))
	must(f.t, cluster.AwaitReady(f.t.Context(), pack))
	return f.pinOf(pack)
}

func (f fixture) tryApply(objects ...client.Object) error {
	_, err := f.Admin.Apply(f.t.Context(), objects...)
	return err
}

// applyRelease applies f.Release, and returns it once the manager has acted on it.
func (f fixture) applyRelease() *writv1.Release {
	f.t.Helper()
	must(f.t, f.tryApply(f.Release))
	return f.awaitRelease("the change to be seen", func(*writv1.Release) bool { return true })
}

// awaitRelease waits for a status of the Release's present spec in which something holds.
func (f fixture) awaitRelease(what string, holds func(*writv1.Release) bool) (live *writv1.Release) {
	f.t.Helper()
	must(f.t, harness.Eventually(f.t.Context(), what, func(ctx context.Context) error {
		live = &writv1.Release{}
		if err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(f.Release), live); err != nil {
			return err
		}
		if live.Status.ObservedGeneration != live.Generation || !holds(live) {
			return fmt.Errorf("its status is %+v", live.Status)
		}
		return nil
	}))
	return live
}

func (f fixture) awaitReason(reason string) *writv1.Release {
	f.t.Helper()
	return f.awaitRelease("the reason "+reason, func(live *writv1.Release) bool {
		ready := meta.FindStatusCondition(live.Status.Conditions, writv1.ConditionReady)
		return ready != nil && ready.Reason == reason
	})
}

var signOffCommand = regexp.MustCompile(`kubectl writ approve (\S+)`)

// signOffRequest returns the name of the sign-off that a pin waits for.
func (f fixture) signOffRequest(pin spec.Pin) (name string) {
	f.t.Helper()
	f.awaitRelease("a request for a sign-off", func(live *writv1.Release) bool {
		for _, gate := range live.Status.Gates {
			if found := signOffCommand.FindStringSubmatch(gate.Message); found != nil && live.Status.Candidate.Pack == pin.Pack {
				name = found[1]
			}
		}
		return name != ""
	})
	return name
}

// wantServing asks a gateway, not the status, which pack a new run gets.
func (f fixture) wantServing(pack spec.Ref) {
	f.t.Helper()
	var run ledgerv1.Run
	key := client.ObjectKey{Namespace: f.Namespace, Name: f.newRun().ID}
	must(f.t, cluster.Client.Get(f.t.Context(), key, &run))
	if !strings.HasPrefix(run.Spec.Pack, string(pack)) {
		f.t.Fatalf("a new run got %s, want %s", run.Spec.Pack, pack)
	}
}

// wantHeldBack requires that the active pin waits for its gates, and that 1.0.0 decides calls meanwhile.
func (f fixture) wantHeldBack() {
	f.t.Helper()
	f.awaitReason(writv1.ReasonGatesPending)
	f.wantServing(firstPack)
	f.ask(f.newRun("ord_desk"), harness.RefundCall("ord_desk", 4200))
	f.wantPaid("ord_desk")
}

// deleteValidatingWebhooks does so for the whole cluster until the test ends, so the test must not be parallel.
func deleteValidatingWebhooks(t *testing.T) {
	t.Helper()
	var all admissionv1.ValidatingWebhookConfigurationList
	must(t, cluster.Client.List(t.Context(), &all))
	probe := &writv1.ApprovalGate{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "probe"}, Spec: spec.Gate{Role: "probe", Users: []string{"probe"}, TTL: "0s"}}
	await := func(ctx context.Context, admitted bool) {
		must(t, harness.Eventually(ctx, "the API server to notice", func(ctx context.Context) error {
			err := cluster.Client.Create(ctx, probe.DeepCopy(), client.DryRunAll)
			if (admitted && err == nil) || (!admitted && err != nil && strings.Contains(err.Error(), "denied the request")) {
				return nil
			}
			return fmt.Errorf("a bad gate got: %w", err)
		}))
	}
	for _, configuration := range all.Items {
		must(t, cluster.Client.Delete(t.Context(), &configuration))
	}
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		for _, configuration := range all.Items {
			configuration.ResourceVersion, configuration.UID = "", ""
			must(t, cluster.Client.Create(ctx, &configuration))
		}
		await(ctx, false)
	})
	await(t.Context(), true)
}
