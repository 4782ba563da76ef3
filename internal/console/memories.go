package console

import (
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/memory"
)

var memoryStates = []string{"promoted", "held", "rejected", "superseded", "expired", "corrected", "deleted", "erased"}

type memoriesPage struct {
	Subject, State string
	States         []string
	Memories       []ledgerv1.Memory
	Next           string
}

func (v *visit) memories() error {
	page := memoriesPage{Subject: v.field("subject"), State: v.field("state"), States: memoryStates}
	wanted := selection{fields: newest(), limit: pageSize, after: v.field("after")}
	if page.State != "" {
		if !slices.Contains(memoryStates, page.State) {
			return apierrors.NewBadRequest(fmt.Sprintf("%.40q is not a state of a memory; choose one from the list", page.State))
		}
		wanted.labels = inState(page.State)
	}
	// The API cannot select by subject, so a page searches as many as it gives at once.
	if page.Subject != "" {
		wanted.limit = maxListed
	}
	memories, next, err := list[ledgerv1.Memory](v.ctx(), v.kube, "memories", wanted)
	if err != nil {
		return err
	}
	page.Memories = slices.DeleteFunc(memories, func(m ledgerv1.Memory) bool { return page.Subject != "" && m.Spec.Subject != page.Subject })
	page.Next = v.nextPage(next)
	v.show("memories", "Memory", page)
	return nil
}

type memoryPage struct {
	ledgerv1.Memory
	HasValue, MayCorrect, MayDelete bool
	// Shown is nil if the value is gone, or the person may not read it.
	Shown *ledgerv1.MemoryValue
	// Do and the rest are those of a form that failed.
	Do, Reason, Value, Format string
}

func (v *visit) memory() error {
	page := memoryPage{Do: v.field("do"), Reason: v.field("reason"), Value: v.r.PostFormValue("value"), Format: v.field("format")}
	if err := v.get(v.ctx(), &page.Memory, "memories", v.name()); err != nil {
		return err
	}
	if state := memory.State(page.Status.State); state.HasValue() {
		page.HasValue, page.MayDelete = true, v.rights.may("create", "memories/delete")
		page.MayCorrect = state == memory.Promoted && v.rights.may("create", "memories/correct")
		v.has("its value", v.get(v.ctx(), &page.Shown, "memories", v.name(), "value"))
	}
	v.show("memory", "Memory of "+page.Spec.Subject, page)
	return nil
}

// changeMemory answers with the receipt itself, which the same form gets again if the page is reloaded.
func (v *visit) changeMemory() error {
	var receipt ledgerv1.MemoryReceipt
	change, err := v.memoryChange()
	if err == nil {
		err = v.post(v.ctx(), "MemoryChange", &change, &receipt, "memories", v.name(), v.field("do"))
	}
	if err != nil {
		return v.conclude(err, v.memory)
	}
	v.show("receipt", "Receipt", receipt)
	return nil
}

func (v *visit) memoryChange() (change ledgerv1.MemoryChange, err error) {
	change.CommandOptions, change.Reason = v.commandOptions(), v.field("reason")
	switch do, typed := v.field("do"), v.r.PostFormValue("value"); {
	case change.Reason == "":
		err = errNoReason
	case do == "delete":
	case do != "correct":
		err = errNoButton
	case typed == "":
		err = apierrors.NewBadRequest("give the right value, or delete the memory")
	case v.field("format") != "json":
		change.Value.Raw, err = json.Marshal(typed)
	case json.Valid([]byte(typed)):
		change.Value.Raw = []byte(typed)
	default:
		err = apierrors.NewBadRequest("the value is not JSON; mend it, or have it read as text")
	}
	return change, err
}
