package controllers

import (
	"strings"
	"testing"

	"github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/core/record"
)

func (f *fixture) wantPublished(kind record.DocumentKind, status v1alpha1.Publication, ref string) {
	f.t.Helper()
	version, err := status.Ref.Parse()
	f.must(err)
	digest, err := f.Catalog.Published(f.t.Context(), tenant, kind, version)
	f.must(err)
	if string(status.Ref) != ref || digest == "" || digest != status.Digest {
		f.t.Errorf("the status says %+v and the ledger has %q, want %s in both", status, digest, ref)
	}
}

func TestAContextPackIsPublishedAndBecomesReady(t *testing.T) {
	f := newFixture(t)
	pack := f.pack("desk", validPack...)
	if result := f.apply(pack); result.RequeueAfter != settledPeriod {
		t.Errorf("it is requeued after %s", result.RequeueAfter)
	}
	f.want(pack, v1alpha1.ConditionReady, v1alpha1.ReasonPublished, "It is complete")
	f.wantPublished(record.DocumentPack, pack.Status.Publication, "desk@1.0.0")

	written := pack.ResourceVersion
	if f.reconcile(pack); pack.ResourceVersion != written || len(f.recorder.Events) != 1 {
		t.Errorf("with nothing changed, the version went from %s to %s, with %d events", written, pack.ResourceVersion, len(f.recorder.Events))
	}
}

func TestACapabilityIsPublishedAndBecomesReady(t *testing.T) {
	f := newFixture(t)
	capability := f.capabilities()[0]
	capability.Spec.Connection.Credential.SecretRef.Name = "missing"
	if result := f.apply(capability); result.RequeueAfter != waitingPeriod {
		t.Errorf("it is requeued after %s", result.RequeueAfter)
	}
	f.want(capability, v1alpha1.ConditionReconciling, v1alpha1.ReasonCredentialUnavailable, "there is no Secret missing")

	capability.Spec.Connection.Credential.SecretRef.Name = "shop"
	f.apply(capability)
	f.want(capability, v1alpha1.ConditionReady, v1alpha1.ReasonPublished, "Releases can pin it.")
	f.wantPublished(record.DocumentCapability, capability.Status.Publication, "orders.get@1.0.0")

	capability.Spec.Connection.URL = "https://elsewhere.example"
	f.apply(capability)
	f.want(capability, v1alpha1.ConditionReconciling, v1alpha1.ReasonCredentialUnavailable, "may not be sent to https://elsewhere.example")
}

func TestATakenVersionStallsItsObject(t *testing.T) {
	f := newFixture(t)
	pack, capability := f.pack("desk", validPack...), f.capabilities()[0]
	f.apply(pack)
	f.apply(capability)

	otherPack := f.pack("other", append([]string{"Take returns", "Sell teapots"}, validPack...)...)
	otherCapability := f.capabilities("/orders/{order}", "/v2/orders/{order}")[0]
	otherCapability.Name = "other"
	for _, other := range []object{otherPack, otherCapability} {
		f.apply(other)
		f.want(other, v1alpha1.ConditionStalled, v1alpha1.ReasonVersionTaken, "raise the version")
	}
	f.wantPublished(record.DocumentPack, pack.Status.Publication, "desk@1.0.0")
	f.wantPublished(record.DocumentCapability, capability.Status.Publication, "orders.get@1.0.0")
	for _, want := range []string{"Normal Published", "Normal Published", "Warning VersionTaken", "Warning VersionTaken"} {
		select {
		case event := <-f.recorder.Events:
			if !strings.HasPrefix(event, want) {
				t.Errorf("got the event %q, want %s", event, want)
			}
		default:
			t.Fatalf("there is no event %s", want)
		}
	}
}

func TestTheOlderOfTwoConnectionsForOneVersionWins(t *testing.T) {
	f := newFixture(t)
	first, second := f.capabilities()[0], f.capabilities()[0]
	second.Name, second.Spec.Connection.URL = "second", shopURL+"/v2"
	f.apply(first)
	f.apply(second)
	f.want(second, v1alpha1.ConditionReconciling, v1alpha1.ReasonDuplicate, "Capability orders.get is orders.get@1.0.0 too")
	f.reconcile(first)
	f.want(first, v1alpha1.ConditionReady, v1alpha1.ReasonPublished, "")
}
