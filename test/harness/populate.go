package harness

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/writ-dev/writ/api/spec"
	writv1 "github.com/writ-dev/writ/api/v1alpha1"
)

// Populate gives a started example something of everything: two versions that have served and a looser candidate,
// and refunds that were paid, approved, denied, refused, escalated, left waiting and lost. It leaves ord_chair alone.
func (r *Refund) Populate(ctx context.Context) error {
	if err := r.ServeVersion(ctx, "1.0.1"); err != nil {
		return err
	}
	if err := r.StaffEscalations(ctx); err != nil {
		return err
	}
	r.LoseRefundsOf("ord_notes")
	for _, refund := range []struct {
		order  string
		amount int64
		want   spec.Verdict
		answer []string
	}{
		{"ord_kettle", 1200, spec.Allow, nil},
		{"ord_lamp", 3500, spec.Pending, []string{"approve", "--yes", "--reason=The photos show a cracked base"}},
		{"ord_clearance", 900, spec.Refuse, nil},
		{"ord_rug", 9500, spec.Pending, []string{"deny", "--reason=Only the underlay came back"}},
		{"ord_sofa", 60000, spec.Refuse, nil},
		{"ord_notes", 2400, spec.Allow, nil},
		{"ord_flagged", 2000, spec.Escalate, nil},
		{"ord_rug", 4600, spec.Pending, []string{"approve", "--yes", "--reason=Agreed with the warehouse"}},
		{"ord_sofa", 24500, spec.Pending, nil},
	} {
		if err := r.playRefund(ctx, RefundCall(refund.order, refund.amount), refund.order, refund.want, refund.answer); err != nil {
			return fmt.Errorf("refunding %d on %s: %w", refund.amount, refund.order, err)
		}
	}
	return r.ProposeLooser(ctx, "1.1.0")
}

// ProposeLooser makes LooserPack the Release's candidate.
func (r *Refund) ProposeLooser(ctx context.Context, version string) error {
	looser, err := r.cluster.LooserPack(version)
	if err == nil {
		err = r.publish(ctx, looser)
	}
	if err == nil {
		_, err = r.Admin.Kubectl(ctx, "writ", "propose", r.Release.Name, "shop.refunds@"+version)
	}
	return err
}

func (r *Refund) playRefund(ctx context.Context, call Call, order string, want spec.Verdict, answer []string) error {
	run, err := r.Agent(SupportRep()).Open(ctx, OpenRequest{})
	if err != nil {
		return err
	}
	if err := run.ReadOrder(ctx, order); err != nil {
		return err
	}
	result, err := run.Call(ctx, call)
	switch {
	case err != nil:
		return err
	case result.Metadata.Verdict != want:
		return fmt.Errorf("the verdict is %s, not %s: %s", result.Metadata.Verdict, want, result.Error)
	case answer == nil:
		return nil
	}
	if _, err := r.FinanceLead.Kubectl(ctx, append(append([]string{"writ"}, answer...), result.Metadata.Approvals...)...); err != nil {
		return err
	}
	_, err = run.Call(ctx, call)
	return err
}

// StaffEscalations sends escalations to the people of the example's gate.
func (r *Refund) StaffEscalations(ctx context.Context) error {
	gate := r.Gate.DeepCopy()
	gate.Name = "escalations"
	if _, err := r.Admin.Apply(ctx, gate); err != nil {
		return err
	}
	return r.cluster.AwaitReady(ctx, gate)
}

// LoseRefundsOf has the shop time out on one order's refunds, so that their outcome is unknown.
func (r *Refund) LoseRefundsOf(order string) {
	shop := r.Shop.Handler(r.Secret.StringData["credential"])
	r.Upstream.HandleFunc("POST /refunds", func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil || bytes.Contains(body, []byte(order)) {
			http.Error(w, "the bank did not answer", http.StatusGatewayTimeout)
			return
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		shop.ServeHTTP(w, request)
	})
}

// ServeVersion publishes the example's pack again as another version, and waits until that serves.
func (r *Refund) ServeVersion(ctx context.Context, version string) error {
	text, err := os.ReadFile(filepath.Join(r.cluster.Root, "examples", "refund", "pack.yaml"))
	if err != nil {
		return err
	}
	renamed := strings.NewReplacer("name: refunds-1.0.0", "name: refunds-"+version, "pack_version: 1.0.0", "pack_version: "+version)
	if err := r.publish(ctx, renamed.Replace(string(text))); err != nil {
		return err
	}
	ref := "shop.refunds@" + version
	for _, args := range [][]string{
		{"writ", "propose", r.Release.Name, ref},
		{"writ", "status", r.Release.Name, "--wait", "--timeout=" + Patience.String()},
		{"writ", "promote", r.Release.Name},
	} {
		if _, err := r.Admin.Kubectl(ctx, args...); err != nil {
			return err
		}
	}
	return Eventually(ctx, version+" to serve", func(ctx context.Context) error {
		var live writv1.Release
		if err := r.cluster.Client.Get(ctx, client.ObjectKeyFromObject(r.Release), &live); err != nil {
			return err
		}
		if serving := live.Status.Serving; serving == nil || !strings.HasPrefix(string(serving.Pack), ref) {
			return fmt.Errorf("the Release has the status %+v", live.Status)
		}
		return nil
	})
}

func (r *Refund) publish(ctx context.Context, manifest string) error {
	objects, err := r.cluster.Read([]byte(manifest))
	if err != nil {
		return err
	}
	objects[0].SetNamespace(r.Namespace)
	if _, err := r.Admin.Apply(ctx, objects...); err != nil {
		return err
	}
	return r.cluster.AwaitReady(ctx, objects...)
}
