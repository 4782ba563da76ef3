package apiserver

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
)

type warned struct{ strings.Builder }

func (w *warned) AddWarning(_, text string) { w.WriteString(text) }

func (f *fixture) postStop(ctx context.Context, scope, target string, dryRun ...string) (runtime.Object, error) {
	body := &ledgerv1.Stop{Spec: ledgerv1.StopSpec{Scope: scope, Target: target}}
	return f.routes["stops"].(stopResource).Create(request.WithUser(ctx, &user.DefaultInfo{Name: "asha"}), body, nil, &metav1.CreateOptions{DryRun: dryRun})
}

func TestAStopByAResourcesNameHoldsItsCalls(t *testing.T) {
	t.Parallel()
	scheme := runtime.NewScheme()
	check(t, corev1.AddToScheme(scheme))
	check(t, v1alpha1.AddToScheme(scheme))
	capability := &v1alpha1.Capability{ObjectMeta: metav1.ObjectMeta{Namespace: "accounts", Name: "transfers"}}
	capability.Spec.ID = "bank.pay"
	f := newFixtureIn(t, fake.NewClientBuilder().WithScheme(scheme).WithObjects(capability).Build())
	agent, ctx := f.agent("accounts", "payouts"), f.in("accounts")
	agent.lookUp("i1")

	if _, err := f.postStop(ctx, "capability", "bank.pya"); !apierrors.IsBadRequest(err) {
		t.Errorf("a typo gave %v", err)
	}
	equal(t, "a dry run's target", must(f.postStop(ctx, "capability", "transfers", metav1.DryRunAll))(t).(stop).Spec.Target, "bank.pay")
	equal(t, "the number of stops", len(f.selected("stops", "")), 0)
	must(f.postStop(ctx, "capability", "transfers"))(t)
	equal(t, "the verdict", agent.pay("i1", "1").Verdict, spec.Hold)
}

// This fixture's cluster cannot list Writ's kinds either.
func TestALedgerThatIsBehindTakesAnyStopAndSaysSo(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.agent("accounts", "payouts")
	check(t, f.services.Checkpoint.Publish(t.Context()))
	checkpoints := f.options.Checkpoints
	f.options = servicestest.Empty(t)
	f.options.Checkpoints = checkpoints
	f.open()

	var said warned
	ctx := warning.WithWarningRecorder(f.in("accounts"), &said)
	must(f.postStop(ctx, "release", "payouts"))(t)
	must(f.routes["stops"].(rest.Lister).List(ctx, &internalversion.ListOptions{}))(t)
	if !strings.Contains(said.String(), "could not be checked") || !strings.HasSuffix(said.String(), "(ledger_behind)") {
		t.Errorf("the warnings are %q", said.String())
	}
}
