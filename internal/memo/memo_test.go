package memo_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writ-dev/writ/internal/memo"
)

// source takes a second over each load, and gives the load's number.
type source struct {
	cache *memo.Cache[string, int]
	loads int
	err   error
}

func (s *source) get(ctx context.Context) (int, error) {
	return s.cache.Get(ctx, "key", func() (int, error) {
		s.loads++
		select {
		case <-time.After(time.Second):
			return s.loads, s.err
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	})
}

func (s *source) want(t *testing.T, callers, value int, failure error) {
	t.Helper()
	var all sync.WaitGroup
	for range callers {
		all.Go(func() {
			if got, err := s.get(t.Context()); !errors.Is(err, failure) || (err == nil && got != value) {
				t.Errorf("got %d and %v, want %d and %v", got, err, value, failure)
			}
		})
	}
	all.Wait()
}

func TestCallersShareALoadUntilItsValueExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &source{cache: memo.New[string, int](1, 3*time.Second)}
		s.want(t, 100, 1, nil)
		time.Sleep(time.Second)
		s.want(t, 100, 1, nil)
		time.Sleep(time.Second)
		s.want(t, 100, 2, nil)
	})
}

func TestALoadThatOutlastsTheLifetimeStillAnswersThoseWhoWaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &source{cache: memo.New[string, int](1, time.Millisecond)}
		s.want(t, 100, 1, nil)
	})
}

func TestAFailureIsSharedAndNotKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &source{cache: memo.New[string, int](1, memo.Forever), err: errors.New("down")}
		s.want(t, 100, 0, s.err)
		s.err = nil
		s.want(t, 1, 2, nil)
	})
}

func TestACallerWhoGivesUpFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &source{cache: memo.New[string, int](1, memo.Forever)}
		hasty, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		go func() { _, _ = s.get(hasty) }()
		synctest.Wait()
		s.want(t, 100, 2, nil)
	})
}

func TestAValueThatWasLoadingDuringAChangeIsNotBelieved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &source{cache: memo.New[string, int](1, memo.Forever)}
		go func() { _, _ = s.get(t.Context()) }()
		synctest.Wait()
		s.cache.Forget()
		s.want(t, 100, 2, nil)
	})
}

func TestALoadThatIsStuckHoldsNoOtherCallerForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &source{cache: memo.New[string, int](1, memo.Forever)}
		go func() {
			_, _ = s.cache.Get(t.Context(), "key", func() (int, error) { <-t.Context().Done(); return 0, t.Context().Err() })
		}()
		synctest.Wait()
		s.want(t, 100, 1, nil)
	})
}
