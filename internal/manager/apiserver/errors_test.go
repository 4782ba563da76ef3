package apiserver

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/internal/inflight"
	"github.com/writ-dev/writ/internal/manager/contextgraph"
	"github.com/writ-dev/writ/internal/manager/export"
	"github.com/writ-dev/writ/internal/manager/tenants"
	"github.com/writ-dev/writ/internal/store"
)

func TestEveryKindOfErrorHasAStatus(t *testing.T) {
	t.Parallel()
	status := func(err error) int32 {
		return asStatus(fmt.Errorf("wrapped: %w", err), "runs", "run-1").(apierrors.APIStatus).Status().Code
	}
	var got []int32
	for kind := model.Invalid; kind <= model.Unavailable; kind++ {
		got = append(got, status(model.Errorf(kind, "code", "No.")))
	}
	equal(t, "the statuses", got, []int32{400, 401, 403, 404, 409, 410, 413, 424, 429, 503})
	for err, want := range map[error]int32{
		inflight.ErrOverloaded: 429, contextgraph.ErrBehind: 429, store.ErrBadCursor: 400, export.ErrBadToken: 400, tenants.ErrAdoption: 400,
	} {
		equal(t, err.Error(), status(err), want)
	}
	equal(t, "a refusal with no code", asStatus(model.Errorf(model.Invalid, "", "no"), "runs", "run-1"), badRequest("no"))
}
