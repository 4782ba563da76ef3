package integration

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	writv1 "github.com/writ-dev/writ/api/v1alpha1"
	"github.com/writ-dev/writ/internal/manager/sessions"
	"github.com/writ-dev/writ/test/harness"
)

func TestAGatewayIsRefusedOnceItsPodIsNoLongerGoverned(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]func(fixture) []string{
		"label":           func(f fixture) []string { return []string{"label", "pod", f.Pod.Name, writv1.LabelRelease + "-"} },
		"service account": func(f fixture) []string { return []string{"delete", "serviceaccount", f.Pod.Spec.ServiceAccountName} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t).start()
			run := f.newRun("ord_kettle")
			f.kubectl(f.Admin, command(f)...)
			must(t, harness.Eventually(t.Context(), "a refusal", func(ctx context.Context) error {
				err := run.Do(ctx, http.MethodGet, run.Path(), nil, new(struct{}))
				if refusal, ok := errors.AsType[*harness.Refusal](err); ok && refusal.Code == sessions.CodeGatewayRefused {
					return nil
				}
				return errors.Join(fmt.Errorf("the pod has lost its %s, and is not refused", name), err)
			}))
		})
	}
}
