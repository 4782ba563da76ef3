package delegation_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/manager/stops"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestAChildHasOnlyWhatItWasGiven(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t, servicestest.WithDelegation...)
	root, narrow := desk.Open("u1"), servicestest.Refunding
	narrow.Subjects = model.Subjects{"order": "o1"}
	child := must(root.Delegate(narrow))
	servicestest.WantCode(t, child.Call("money.note", `{"order":"o1"}`, "", spec.Refuse), authorize.CodeNotInManifest)
	servicestest.WantCode(t, child.Call("orders.get", `{"order":"o2"}`, "", spec.Refuse), authorize.CodeSubjectOutOfScope)
	child.Look("o1")
	child.Refund("o1", 100, "a", spec.Allow)
	_, err := desk.Runs.Get(t.Context(), desk.Gateway, child.Scope)
	servicestest.WantRefusal(t, err, model.CodeNotFound)

	const chain = "user:u1 > system:serviceaccount:shop:agent > system:serviceaccount:shop:other"
	for _, decision := range desk.ReplayAll() {
		if inputs := decision.Record().InputsRefs; inputs["principal_chain"] != chain || inputs["parent_run"] != root.Scope.RunID {
			t.Errorf("a record has %v", inputs)
		}
	}
	desk.Clock.Advance(19 * time.Minute)
	late := must(root.Delegate(servicestest.Refunding))
	desk.Clock.Advance(time.Minute)
	servicestest.WantCode(t, late.Call("orders.get", `{"order":"o1"}`, "", spec.Fail), authorize.CodeRunExpired)
	must(desk.Verifier.All(t.Context()))
}

func TestWhatEndsAnAncestorEndsAllBelowIt(t *testing.T) {
	t.Parallel()
	stop := func(scope, name string) func(root, child *servicestest.Agent) {
		return func(root, _ *servicestest.Agent) {
			must(root.Stops.Stop(t.Context(), stops.Request{Tenant: root.Gateway.Tenant, Scope: scope, Name: cmp.Or(name, root.Scope.RunID)}))
		}
	}
	for name, end := range map[string]func(root, child *servicestest.Agent){
		"a stop of the root":  stop(model.StopRun, ""),
		"a stop of its agent": stop(model.StopServiceAccount, "agent"),
		"a stop of its user":  stop(model.StopUser, "u1"),
		"closing the root":    func(root, _ *servicestest.Agent) { must(root.Runs.Close(t.Context(), root.Gateway, root.Scope)) },
		"unlisting its agent": func(root, _ *servicestest.Agent) { root.Cluster.Spec.ServiceAccounts = []string{"other"} },
		"revoking the child": func(root, child *servicestest.Agent) {
			must(root.Delegation.Revoke(t.Context(), root.Gateway, uplink.Posted{Scope: root.Scope, Body: fmt.Appendf(nil, `{"run_id":%q}`, child.Scope.RunID)}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := servicestest.New(t, servicestest.WithDelegation...).Open("u1")
			child := must(root.Delegate(servicestest.Refunding))
			grandchild := must(child.Delegate(authorize.Child{Capabilities: servicestest.Refunding.Capabilities, Scopes: servicestest.Refunding.Scopes, ToolCalls: 5}))
			grandchild.Look("o1")
			end(root, child)
			if answer, err := grandchild.Try(grandchild.Request("money.refund", servicestest.RefundArgs("o1", 1, "a")), spec.Result{}); err == nil && answer.Outcome != "" {
				t.Errorf("the grandchild's refund went out: %+v", answer)
			}
			if _, err := grandchild.Delegate(authorize.Child{Capabilities: []string{"orders.get"}, ToolCalls: 1}); err == nil {
				t.Error("the grandchild could still delegate")
			}
			root.ReplayAll()
		})
	}
}

// member is a run of a tree, with what the test knows that it and all above it were given.
type member struct {
	*servicestest.Agent
	capabilities, orders []string
	mayRefund            bool
}

func TestNoTreeOfChildrenExceedsItsRoot(t *testing.T) {
	t.Parallel()
	const budget = 12
	desk := servicestest.New(t, append(servicestest.WithDelegation, "toolCalls: 40", fmt.Sprint("toolCalls: ", budget))...)
	capabilities, trees := []string{"orders.get", "money.refund", "money.note"}, 0
	rapid.Check(t, func(r *rapid.T) {
		trees++
		orders := []string{fmt.Sprint("a", trees), fmt.Sprint("b", trees)}
		tree, sent := []member{{desk.Open("u1"), capabilities, orders, true}}, 0
		for step := range rapid.IntRange(4, 24).Draw(r, "steps") {
			at := tree[len(tree)-1-rapid.IntRange(0, len(tree)-1).Draw(r, "run")]
			order := rapid.SampledFrom(orders).Draw(r, "order")
			if rapid.IntRange(0, 2).Draw(r, "kind") == 0 {
				if child, ok := drawChild(t, r, at, capabilities, order); ok {
					tree = append(tree, child)
				}
				continue
			}
			capability := rapid.SampledFrom(capabilities).Draw(r, "capability")
			args := servicestest.RefundArgs(order, 1, fmt.Sprint(trees, "-", step))
			if must(at.Try(at.Request(capability, args), servicestest.Answered(servicestest.SameOrder))).Outcome == "" {
				continue
			}
			if sent++; sent > budget || !slices.Contains(at.capabilities, capability) || !slices.Contains(at.orders, order) ||
				(strings.HasSuffix(capability, "refund") && !at.mayRefund) {
				r.Fatalf("call %d, of %s on %s, went out from %+v", sent, capability, order, at)
			}
		}
	})
}

// drawChild asks for anything at all, and believes only what the parent had too.
func drawChild(t *testing.T, r *rapid.T, parent member, capabilities []string, order string) (member, bool) {
	t.Helper()
	asked := authorize.Child{
		Capabilities: rapid.SliceOfN(rapid.SampledFrom(capabilities), 1, 4).Draw(r, "capabilities"), ToolCalls: rapid.Int64Range(-1, 14).Draw(r, "calls"),
	}
	child := member{orders: parent.orders}
	if rapid.Bool().Draw(r, "scope") {
		asked.Scopes, child.mayRefund = []string{"refund"}, parent.mayRefund
	}
	if rapid.Bool().Draw(r, "subject") {
		asked.Subjects = model.Subjects{"order": order}
		child.orders = slices.DeleteFunc(slices.Clone(parent.orders), func(other string) bool { return other != order })
	}
	child.capabilities = slices.DeleteFunc(slices.Clone(parent.capabilities), func(id string) bool { return !slices.Contains(asked.Capabilities, id) })
	var err error
	child.Agent, err = parent.Delegate(asked)
	return child, err == nil
}
