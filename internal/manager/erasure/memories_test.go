package erasure_test

import (
	"encoding/json"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/authorize"
	"github.com/writ-dev/writ/internal/manager/commands"
	"github.com/writ-dev/writ/internal/manager/erasure"
	"github.com/writ-dev/writ/internal/manager/memories"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/uplink"
)

func TestExpiryRetentionAndErasureLeaveNoValue(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	for name, end := range map[string]func(*testing.T, servicestest.MemoryDesk){
		"tier": func(t *testing.T, d servicestest.MemoryDesk) {
			d.Clock.Advance(5 * day)
			d.WantNext("")
			must(0, d.Erasure.ExpireMemories(t.Context()))
		},
		"retention": func(t *testing.T, d servicestest.MemoryDesk) {
			must(d.Erasure.Expire(t.Context(), d.Gateway.Tenant, day))
			must(0, d.Erasure.ExpireMemories(t.Context()))
		},
		"erasure": func(t *testing.T, d servicestest.MemoryDesk) {
			if receipt := d.EraseSubject("customer:c1"); len(receipt.Memories) != 1 || receipt.Copies != 70 || receipt.Runs != 71 {
				t.Errorf("the receipt is %+v", receipt)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := servicestest.NewMemoryDesk(t)
			d.Learn("by post", `,"tier":"episodic"`)
			d.Clock.Advance(2 * day)
			// More copies than one transaction erases.
			for range 70 {
				d.OpenFor("c1")
			}
			if must(0, d.Erasure.ExpireMemories(t.Context())); d.CountHolders("by post") != 71 {
				t.Fatalf("the value is in %d places", d.CountHolders("by post"))
			}
			end(t, d)
			d.WantGone("by post")
			d.WantNext("")
		})
	}
}

func TestAReceiptNamesARunWhoseCopyWentWithAnotherMemory(t *testing.T) {
	t.Parallel()
	d := servicestest.NewMemoryDesk(t)
	channel := d.Learn("by post", "")
	proposer, _ := d.OpenFor("c1")
	body := json.RawMessage(`{"predicate":"shelf","value":"top left","confidence":1}`)
	shelf := must(d.Sessions.Post(t.Context(), d.Gateway, d.Memories.RememberTool(), uplink.Posted{Scope: proposer.Scope, Body: body})).(memories.Remembered)
	d.Review(shelf.Approval, true)
	once, _ := d.OpenFor("c1")
	twice, _ := d.OpenFor("c1")
	if _, err := d.Erasure.DeleteMemory(t.Context(), d.Change(channel.Memory, "")); err != nil {
		t.Fatal(err)
	}
	twice.Call("writ.recall", `{}`, "", spec.Allow)

	receipt, err := d.Erasure.DeleteMemory(t.Context(), d.Change(shelf.Memory, ""))
	if err != nil || receipt.Copies != 1 || !slices.Equal(receipt.Told, slices.Sorted(slices.Values([]string{once.Scope.RunID, twice.Scope.RunID}))) {
		t.Errorf("the deletion gave %+v, %v", receipt, err)
	}
	d.WantGone("by post", "top left")
}

func TestADeletionThatIsSentTwiceAtOnceSignsOneReceipt(t *testing.T) {
	t.Parallel()
	d := servicestest.NewMemoryDesk(t)
	change := d.Change(d.Learn("by post", "").Memory, "")
	d.OpenFor("c1")
	ctx := commands.NewContext(t.Context(), commands.Command{ID: "same"})
	var results [2]erasure.Result
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() { results[i] = must(d.Erasure.DeleteMemory(ctx, change)) })
	}
	group.Wait()
	for _, result := range results {
		if result.Entry.Seq != 1 || len(result.Memories) != 1 || result.Copies != 1 {
			t.Errorf("the receipt is %+v", result)
		}
	}
	d.WantGone("by post")
}

// The child has a copy of the parent's context, so one transaction erases both. The child's unknown outcome rolls it back.
func TestARolledBackErasureIsNotCounted(t *testing.T) {
	t.Parallel()
	d := servicestest.NewMemoryDesk(t, servicestest.WithDelegation...)
	parent := &servicestest.Agent{Desk: d.Desk, Scope: uplink.Scope{UserToken: d.Token("u1")}}
	open := uplink.OpenRequest{Scope: parent.Scope}
	open.Request.Input.Context = json.RawMessage(`{"mood":"calm"}`)
	parent.Scope.RunID = must(d.Runs.Open(t.Context(), d.Gateway, open)).RunContext.RunID
	child := must(parent.Delegate(authorize.Child{Capabilities: []string{"money.note"}, Scopes: []string{"refund"}, ToolCalls: 5}))
	must(child.Try(child.Request("money.note", `{"order":"o1","text":"x"}`), spec.Result{Delivery: spec.Lost}))
	receipt := d.EraseSubject("run:" + parent.Scope.RunID)
	if receipt.Runs+receipt.Decisions+receipt.Payloads > 0 || !slices.Equal(receipt.Pending, []string{parent.Scope.RunID}) {
		t.Errorf("the receipt is %+v", receipt)
	}
}
