package apiserver

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	ledgerv1 "github.com/writ-dev/writ/api/ledger/v1alpha1"
	"github.com/writ-dev/writ/internal/core/graph"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
	"github.com/writ-dev/writ/internal/ledger"
	"github.com/writ-dev/writ/internal/runs"
)

// maxLinks bounds what is read with every precedent.
const maxLinks = 100

// linkTarget keeps prose, which may need erasing, out of what is kept in the clear.
var linkTarget = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN_.:/-]{0,127}$`)

func convertLink(link graph.Link) ledgerv1.LinkSpec {
	return ledgerv1.LinkSpec{Type: string(link.Type), Target: link.Target, Assessment: link.Assessment, By: link.By}
}

// linkProblem says what is wrong with a link, if anything is.
func linkProblem(link ledgerv1.LinkSpec) string {
	kind := record.LinkType(link.Type)
	switch {
	case !slices.Contains([]record.LinkType{record.LinkOutcome, record.LinkException, record.LinkPrecedent}, kind):
		return fmt.Sprintf("spec.type is %q, and must be outcome, exception or precedent", link.Type)
	case !linkTarget.MatchString(link.Target):
		return "spec.target must be a name of at most 128 letters, digits and _.:/- such as chargeback; put other words in the note"
	case kind == record.LinkOutcome && !slices.Contains([]string{graph.Positive, graph.Neutral, graph.Negative}, link.Assessment):
		return "an outcome needs an assessment: positive, neutral or negative"
	case kind != record.LinkOutcome && link.Assessment != "":
		return "only an outcome has an assessment; leave it out"
	case kind == record.LinkException && strings.TrimSpace(link.Note) == "":
		return "an exception needs a note; say why the rule was departed from"
	case len(link.Note) > runs.MaxReasonBytes:
		return fmt.Sprintf("the note may hold at most %d bytes", runs.MaxReasonBytes)
	case link.By != "":
		return "spec.by is always the user who posts the link; leave it out"
	}
	return ""
}

func (h graphHandlers) link(ctx context.Context, tenant tenant, name string, posted *ledgerv1.Link) (runtime.Object, error) {
	by, err := username(ctx)
	if err != nil {
		return nil, err
	}
	if problem := linkProblem(posted.Spec); problem != "" {
		return nil, apierrors.NewBadRequest(problem)
	}
	link := record.Link{Type: record.LinkType(posted.Spec.Type), Decision: name, Target: posted.Spec.Target, Assessment: posted.Spec.Assessment, By: by}
	if err := h.checkLink(ctx, tenant, link); err != nil {
		return nil, err
	}
	added := &ledgerv1.Link{ObjectMeta: tenant.meta(name), Spec: posted.Spec}
	added.Spec.By = by
	err = h.Ledger.Update(ctx, func(tx *ledger.Tx) error {
		added.CreationTimestamp = metav1.NewTime(tx.Now)
		return tx.AddLink(tenant.uid, link, posted.Spec.Note)
	})
	return added, err
}

func (h graphHandlers) checkLink(ctx context.Context, tenant tenant, link record.Link) error {
	decided, err := h.Ledger.Projected(ctx, tenant.uid, link.Decision)
	switch {
	case err != nil:
		return ofDecision(err, link.Decision)
	case len(decided.Links) >= maxLinks:
		return apierrors.NewBadRequest(fmt.Sprintf("%s has %d links, which is the most that a decision takes", link.Decision, maxLinks))
	case link.Target == graph.NeedlessEscalation && !decided.Shape.Escalated():
		return apierrors.NewBadRequest(link.Decision + " was not put to a person; name the decision whose verdict is escalate or pending")
	case link.Type != record.LinkPrecedent:
		return nil
	}
	precedent, err := h.Ledger.Projected(ctx, tenant.uid, link.Target)
	if err == nil && !precedent.At.Before(decided.At) {
		return apierrors.NewBadRequest(fmt.Sprintf("%s was not decided before %s, so it is no precedent for it", link.Target, link.Decision))
	}
	return ofDecision(err, link.Target)
}

func (h graphHandlers) notes(ctx context.Context, tenant tenant, name string) (runtime.Object, error) {
	decided, err := h.Ledger.Projected(ctx, tenant.uid, name)
	if err != nil {
		return nil, ofDecision(err, name)
	}
	notes := &ledgerv1.Notes{ObjectMeta: tenant.meta(name)}
	err = h.Ledger.View(ctx, func(tx *ledger.Tx) error {
		for _, link := range decided.Links {
			var note record.Note
			if err := tx.Payload(tenant.uid, decided.Run, link.Entry, &note); err != nil && !errors.Is(err, replay.ErrMissing) {
				return err
			}
			noted := ledgerv1.Link{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(link.At)}, Spec: convertLink(link)}
			noted.Spec.Note = note.Text
			notes.Links = append(notes.Links, noted)
		}
		return nil
	})
	return notes, err
}
