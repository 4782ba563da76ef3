package apiserver

import (
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/memory"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs"
)

type remembered = *ledgerv1.Memory

var memoryKind = kind[ledger.Memory, remembered]{
	resource: "memories", empty: &ledgerv1.Memory{}, emptyList: &ledgerv1.MemoryList{},
	query: (*ledger.Ledger).Memories, convert: convertMemory, lapsed: string(memory.Expired),
	version: func(m ledger.Memory, _ time.Time) string { return m.Version },
	columns: []column[remembered]{
		{"State", "Where the memory stands.", always, func(m remembered) string { return m.Status.State }},
		{"Subject", "What it is about.", always, func(m remembered) string { return m.Spec.Subject }},
		{"Predicate", "Which kind of fact it is.", always, func(m remembered) string { return m.Spec.Predicate }},
		{"Release", "The Release whose runs may recall it.", always, func(m remembered) string { return m.Spec.Release }},
		{"Expires", "When its value goes.", always, func(m remembered) string {
			return expiry(m.Status.ExpiresAt, memory.State(m.Status.State).HasValue())
		}},
		{"Approval", "The request under which people review it.", wide, func(m remembered) string { return m.Status.Approval }},
		{"Replaces", "The memory that it contradicts or corrects.", wide, func(m remembered) string { return m.Spec.Replaces }},
		{"By", "Who proposed or corrected it.", wide, func(m remembered) string { return m.Spec.By }},
		{"Run", "The Run whose chain holds it.", wide, func(m remembered) string { return m.Spec.Run }},
	},
}

func convertMemory(m ledger.Memory, now time.Time) (remembered, error) {
	state := string(m.StateAt(now))
	return &ledgerv1.Memory{
		ObjectMeta: objectMeta(m.ID, m.ProposedAt, m.Release, m.Run, state),
		Spec: ledgerv1.MemorySpec{
			Subject: m.Subject, Predicate: m.Predicate, Class: m.Class, Tier: m.Tier, Personal: m.Personal, Release: m.Release, Workflow: m.Workflow,
			Run: m.Run, By: m.By, Confidence: m.Confidence.String(), EvidenceRefs: m.EvidenceRefs, Replaces: m.Replaces,
		},
		Status: ledgerv1.MemoryStatus{
			State: state, ExpiresAt: metav1.NewTime(m.KeptUntil()), Approval: m.Review.Approval, ReviewReason: m.Review.Code, Receipt: m.Receipt,
		},
	}, nil
}

// memoryStore serves memories and their subresources.
type memoryStore struct {
	*store[ledger.Memory, remembered]
	runs *runs.Service
}

func memoryRoutes(options Options) map[string]rest.Storage {
	s := memoryStore{newStore(memoryKind, options), options.Runs}
	return map[string]rest.Storage{
		"memories":         s,
		"memories/value":   view{s.subresource(&ledgerv1.MemoryValue{}), s.value},
		"memories/correct": verb[*ledgerv1.MemoryChange]{s.subresource(&ledgerv1.MemoryChange{}), s.correct},
		"memories/delete":  verb[*ledgerv1.MemoryChange]{s.subresource(&ledgerv1.MemoryChange{}), s.forget},
	}
}

func (memoryStore) GetSingularName() string { return "memory" }

func (s memoryStore) value(ctx context.Context, tenant tenant, name string) (runtime.Object, error) {
	m, err := s.get(ctx, tenant, name)
	if err != nil {
		return nil, err
	}
	account, err := s.runs.ShowMemory(ctx, tenant.uid, name)
	value := &ledgerv1.MemoryValue{ObjectMeta: m.ObjectMeta, Spec: m.Spec, Status: m.Status}
	value.Fact, value.Evidence = convertFact(account)
	return value, err
}

// review is the ApprovalAction of a request of the kind Memory.
func (h handlers) review(ctx context.Context, tenant tenant, request approval) (runtime.Object, error) {
	account, err := h.runs.ShowReview(ctx, tenant.uid, request.Name)
	fact, evidence := convertFact(account)
	return &ledgerv1.ApprovalAction{
		ObjectMeta: request.ObjectMeta, Spec: request.Spec, Status: request.Status, ActionDigest: account.Digest, Agent: account.By,
		Fact: &fact, Grounds: ledgerv1.Grounds{Arguments: fact.Value, Evidence: evidence},
	}, err
}

func convertFact(account runs.MemoryDetails) (fact ledgerv1.Fact, evidence []ledgerv1.Evidence) {
	fact = ledgerv1.Fact{
		Memory: account.ID, Subject: account.Subject, Predicate: account.Predicate,
		Value: runtime.RawExtension{Raw: account.Fact.Value}, UnverifiedRefs: account.Fact.Unverified,
	}
	for _, rival := range account.Rivals {
		fact.Contradicts = append(fact.Contradicts, ledgerv1.RivalFact{
			Memory: rival.ID, State: string(rival.State), Value: runtime.RawExtension{Raw: rival.Fact.Value}, ProposedAt: metav1.NewTime(rival.ProposedAt),
		})
	}
	for _, e := range account.Fact.Evidence {
		evidence = append(evidence, ledgerv1.Evidence{
			Name: e.Name, Ref: e.Ref, Capability: e.Capability, Subjects: e.Subjects.IDs(), Cited: true,
			ObservedAt: metav1.NewTime(e.ObservedAt), Content: runtime.RawExtension{Raw: e.Content},
		})
	}
	return fact, evidence
}

func (s memoryStore) correct(ctx context.Context, tenant tenant, name string, body *ledgerv1.MemoryChange) (runtime.Object, error) {
	return changeMemory(ctx, tenant, name, body, s.runs.CorrectMemory)
}

func (s memoryStore) forget(ctx context.Context, tenant tenant, name string, body *ledgerv1.MemoryChange) (runtime.Object, error) {
	if body.Value.Raw != nil {
		return nil, apierrors.NewBadRequest("a deletion takes no value, and nothing was deleted; to replace one, post to memories/correct")
	}
	return changeMemory(ctx, tenant, name, body, s.runs.DeleteMemory)
}

func changeMemory(ctx context.Context, tenant tenant, name string, body *ledgerv1.MemoryChange,
	change func(context.Context, runs.MemoryChange) (ledger.Receipt, *record.Entry, error),
) (runtime.Object, error) {
	by, err := username(ctx)
	if err != nil {
		return nil, err
	}
	done, entry, err := change(ctx, runs.MemoryChange{Tenant: tenant.uid, Memory: name, By: by, Reason: body.Reason, Value: body.Value.Raw})
	if err != nil {
		return nil, err
	}
	receipt := &ledgerv1.MemoryReceipt{
		ObjectMeta: metav1.ObjectMeta{Namespace: tenant.namespace, Name: done.Receipt, CreationTimestamp: metav1.NewTime(entry.Time)},
		Subject:    done.Subject, Predicate: done.Predicate, By: done.By, Erased: done.Memories, Replacement: done.Replacement,
		Copies: done.Copies, Pending: done.More, Told: done.Told,
	}
	receipt.Entry.Raw, err = json.Marshal(entry)
	return receipt, err
}
