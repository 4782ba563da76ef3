package cli

import (
	"strings"
	"testing"
)

func TestRecoverSaysWhatBecameOfErasuresAndDenials(t *testing.T) {
	api, _ := startAPI(t)
	api.replies["recoveries"] = `{"status":{"gap":"an old backup","erasures":2,"eraseAgain":["In shop, customer:c9: first resolve it."]}}`
	stdout, stderr, err := runInCluster(t, "recover --reason restored --yes", "")
	for _, want := range []string{"Repeated: 2 erasures.", "You must erase these again:\n  In shop, customer:c9", lostDenials} {
		if err != nil || !strings.Contains(stdout, want) {
			t.Errorf("got %q (%v), want it to say %q", stdout, err, want)
		}
	}
	if !strings.Contains(stderr, lostDenials) {
		t.Errorf("before it asks, it says only %q", stderr)
	}
}

func TestDoctorReportsStopsThatOnlyTheCheckpointHolds(t *testing.T) {
	api, _ := startAPI(t)
	api.replies["recoveries"] = `{"status":{"gap":"an old backup","stops":1}}`
	stdout, _, _ := runInCluster(t, "doctor -n empty", "")
	if !strings.Contains(stdout, "failed  Nothing is stopped") || !strings.Contains(stdout, "the checkpoint holds 1 stop") {
		t.Errorf("doctor says:\n%s", stdout)
	}
}
