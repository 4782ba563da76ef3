package histories_test

import (
	"errors"
	"testing"

	"github.com/writ-dev/writ/internal/core/promotion"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/histories"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
)

func TestHistoryIsAppendedInOrderAndVerified(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	tenant, release := desk.Gateway.Tenant, desk.Gateway.Release
	history := must(desk.Histories.Get(t.Context(), tenant, release))
	if err := desk.DB.Update(t.Context(), func(tx *store.Tx) error {
		return histories.Append(tx, tenant, release, len(history)-1, promotion.Event{})
	}); !errors.Is(err, store.ErrConflict) {
		t.Errorf("appending to an old history gave %v", err)
	}
	storetest.Alter(t, desk.Options.Options, `UPDATE bodies SET body = replace(body, '1.0.0', '6.6.6')`)
	desk.Restart()
	_, err := desk.Histories.Get(t.Context(), tenant, release)
	if _, tampered := errors.AsType[*record.TamperError](err); !tampered {
		t.Errorf("an edited history gave %v", err)
	}
}
