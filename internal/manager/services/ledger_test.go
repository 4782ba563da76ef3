package services_test

import (
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/manager/chain/keyring"
	"github.com/writ-dev/writ/internal/manager/services"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store/storetest"
)

func TestOpenRefuses(t *testing.T) {
	t.Parallel()
	desk := servicestest.New(t)
	options := desk.Options
	options.Keys = must(keyring.NewKeys())
	if _, err := services.OpenLedger(t.Context(), options); err == nil || !strings.Contains(err.Error(), "restore the Secret") {
		t.Errorf("other keys gave %v", err)
	}
	storetest.Alter(t, desk.Options.Options, `INSERT INTO schema_versions (version_id, is_applied) VALUES (9999, true)`)
	if _, err := services.OpenLedger(t.Context(), desk.Options); err == nil || !strings.Contains(err.Error(), "later release") {
		t.Errorf("a later schema gave %v", err)
	}
}
