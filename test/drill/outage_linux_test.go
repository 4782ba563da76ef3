package main

import (
	"errors"
	"net/http"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/core/model"
	"github.com/writ-dev/writ/test/harness"
)

// PostgreSQL goes down. SQLite's disk takes no more, by a limit on file size that fails each write as a full disk would.
func TestWithoutItsDatabaseWritSendsNothingAndThenResumes(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, database string) {
		s := newScenario(t, database, 1)
		limitFiles := func(size uint64) error {
			return unix.Prlimit(s.rig.Manager.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil)
		}
		fail, restore := func() error { return limitFiles(0) }, func() error { return limitFiles(unix.RLIM_INFINITY) }
		if postgres := s.rig.postgres; postgres != nil {
			fail, restore = postgres.Crash, func() error { return postgres.Start(t.Context()) }
		}
		run := s.lookUp(t, 0, s.order(0))

		must(0, fail())
		_, err := run.Call(t.Context(), harness.RefundCall(s.order(0), 1200))
		if refusal, ok := errors.AsType[*harness.Refusal](err); !ok || refusal.Status != http.StatusServiceUnavailable || refusal.Code != model.CodeUnavailable {
			t.Errorf("got %v, want a failure that is no denial", err)
		}
		if writes := s.Shop.Books().Writes; writes != 0 {
			t.Errorf("the provider got %d writes", writes)
		}

		must(0, restore())
		wantVerdict(t, run, harness.RefundCall(s.order(0), 1200), spec.Allow)
		s.wantAgreement(t, 1)
	})
}
