package apiserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/cli/manifest"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs"
	"github.com/writ-dev/writ/internal/uplink"
)

// large is an integer that float64 cannot hold.
const large = "9007199254740993"

// fixture is a real ledger, filled through the real runs.Service under the policy in testdata.
type fixture struct {
	t          *testing.T
	path       string
	ledger     *ledger.Ledger
	runs       *runs.Service
	namespaces client.Client
	routes     map[string]rest.Storage
	// ahead is how far the ledger's clock is ahead of the system's.
	ahead atomic.Int64

	pack         spec.Pack
	capabilities []spec.Capability
	gate         spec.Gate
	release      spec.Release
}

func newFixture(t *testing.T) *fixture { return newFixtureIn(t, fake.NewClientBuilder().Build()) }

func newFixtureIn(t *testing.T, namespaces client.Client) *fixture {
	f := &fixture{t: t, path: filepath.Join(t.TempDir(), "ledger.db"), namespaces: namespaces}
	file := must(os.Open("testdata/payouts.yaml"))(t)
	defer file.Close()
	for _, object := range must(manifest.Read(file.Name(), file))(t) {
		switch {
		case len(object.Faults) > 0:
			t.Fatal(object.Faults)
		case object.Pack != nil:
			f.pack = *object.Pack
		case object.Capability != nil:
			f.capabilities = append(f.capabilities, *object.Capability)
		case object.Gate != nil:
			f.gate = *object.Gate
		case object.Release != nil:
			f.release = *object.Release
		}
	}
	f.ledger = must(ledger.Open(t.Context(), ledger.Options{Path: f.path, Keys: must(ledger.NewKeys())(t), Clock: f}))(t)
	t.Cleanup(func() { check(t, f.ledger.Close()) })
	f.runs = runs.New(runs.Options{Ledger: f.ledger, Cluster: f})
	f.routes = routes(Options{Ledger: f.ledger, Runs: f.runs, Namespaces: namespaces})
	return f
}

func (f *fixture) Now() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) }

func (f *fixture) Authenticate(context.Context, string) (runs.Workload, error) {
	return runs.Workload{}, runs.ErrUnauthenticated
}

func (f *fixture) Release(context.Context, string, string) (spec.Release, error) {
	return f.release, nil
}

func (f *fixture) Gates(context.Context, string, bool) ([]spec.Gate, error) {
	return []spec.Gate{f.gate}, nil
}

func (f *fixture) Credential(context.Context, string, spec.Connection) (runs.Credential, error) {
	return runs.Credential{Value: ""}, nil
}

func (f *fixture) Exposure(context.Context, string, string, spec.Connection) (string, error) {
	return "", nil
}

// agent is one run of an agent.
type agent struct {
	*fixture
	gateway runs.Gateway
	run     string
}

// agent opens a run, after making its namespace and Release if need be.
func (f *fixture) agent(namespace, release string) agent {
	t, ctx := f.t, f.t.Context()
	object := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, UID: types.UID(rand.Text())}}
	check(t, client.IgnoreAlreadyExists(f.namespaces.Create(ctx, object)))
	check(t, f.namespaces.Get(ctx, client.ObjectKeyFromObject(object), object))
	tenant := string(object.UID)

	loaded, faults := pack.Load(f.pack)
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	check(t, f.ledger.PublishPack(ctx, tenant, loaded))
	for _, capability := range f.capabilities {
		loaded, faults := pack.LoadCapability(capability.Definition)
		if len(faults) > 0 {
			t.Fatal(faults)
		}
		check(t, f.ledger.PublishCapability(ctx, tenant, loaded, capability.Connection))
	}
	resolved := must(f.ledger.Resolve(ctx, tenant, f.release.Active))(t)
	if len(resolved.Faults) > 0 {
		t.Fatal(resolved.Faults)
	}
	history := must(f.ledger.History(ctx, tenant, release))(t)
	served := promotion.Event{Kind: promotion.Served, Pin: resolved.Pin.Exact(), Digest: resolved.Pin.Digest}
	check(t, f.ledger.Update(ctx, func(tx *ledger.Tx) error {
		return tx.AppendHistory(tenant, release, len(history), []promotion.Event{served})
	}))

	gateway := runs.Gateway{
		Workload: runs.Workload{Tenant: tenant, Namespace: namespace, Release: release, ServiceAccount: "clerk"},
		Features: uplink.Features(),
	}
	return agent{f, gateway, must(f.runs.Open(ctx, gateway, uplink.OpenRequest{}))(t).RunContext.RunID}
}

// call makes a call, and settles it with result if it is allowed. With no result it stays in flight.
func (a agent) call(capability, args, result string) uplink.Answer {
	ctx, attempt := a.t.Context(), rand.Text()
	authorization := must(a.runs.Authorize(ctx, a.gateway, uplink.AuthorizeRequest{
		Scope: uplink.Scope{RunID: a.run}, Attempt: attempt, Capability: capability, Args: json.RawMessage(args), WaitMS: new(int64(0)),
	}))(a.t)
	if authorization.Dispatch == nil || result == "" {
		return *cmp.Or(authorization.Answer, &uplink.Answer{})
	}
	return *must(a.runs.Settle(ctx, a.gateway, uplink.SettleRequest{
		Attempt: attempt, Result: spec.Result{Delivery: spec.Answered, Status: 200, Value: json.RawMessage(result)},
	}))(a.t)
}

func (a agent) lookUp(invoice string) uplink.Answer {
	return a.call("books.invoice", `{"invoice":"`+invoice+`"}`, `{"note":"private-evidence","serial":`+large+`}`)
}

func (a agent) pay(invoice, amount string) uplink.Answer {
	return a.call("bank.pay", `{"invoice":"`+invoice+`","euros":`+amount+`,"memo":"private-argument","account":`+large+`}`,
		`{"receipt":"private-result"}`)
}

// ask leaves a payment waiting for approval, and returns the request's name.
func (a agent) ask(invoice string) string {
	a.lookUp(invoice)
	answer := a.pay(invoice, "750.25")
	if answer.Verdict != spec.Pending {
		a.t.Fatalf("the payment is not pending: %s %v", answer.Verdict, answer.Reason)
	}
	return answer.Approvals[0]
}

func (f *fixture) in(namespace string) context.Context {
	return request.WithNamespace(f.t.Context(), namespace)
}

func (f *fixture) get(namespace, route, name string) (runtime.Object, error) {
	return f.routes[route].(rest.Getter).Get(f.in(namespace), name, &metav1.GetOptions{})
}

func get[T runtime.Object](f *fixture, route, name string) T {
	f.t.Helper()
	return must(f.get("accounts", route, name))(f.t).(T)
}

// vote posts as a member of groups.
func (f *fixture) vote(verb, name string, vote ledgerv1.Vote, voter string, groups ...string) (runtime.Object, error) {
	ctx := request.WithUser(f.in("accounts"), &user.DefaultInfo{Name: voter, Groups: groups})
	return f.routes["approvals/"+verb].(rest.NamedCreater).Create(ctx, name, &vote, nil, &metav1.CreateOptions{})
}

func (f *fixture) approve(name, voter string) *ledgerv1.Approval {
	f.t.Helper()
	digest := get[*ledgerv1.ApprovalAction](f, "approvals/action", name).ActionDigest
	return must(f.vote("approve", name, ledgerv1.Vote{ActionDigest: digest, Reason: "checked"}, voter, "treasury"))(f.t).(*ledgerv1.Approval)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}
