package poll_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writ-dev/writ/internal/poll"
)

func TestWaitersShareEachCheckAndNoneIsMadeWithoutThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mutex sync.Mutex
		var checked []int
		group := poll.Group[int]{Period: time.Second, Check: func(_ context.Context, waiters []*poll.Waiter[int]) {
			mutex.Lock()
			defer mutex.Unlock()
			checked = append(checked, len(waiters))
			waiters[0].Wake(-waiters[0].For)
		}}
		for range 2 {
			ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
			for n := 1; n <= 100; n++ {
				go func() {
					if result, woken := group.Wait(ctx, n); woken != (n <= 2) || (woken && result != -n) {
						t.Errorf("waiter %d got %d, %t", n, result, woken)
					}
				}()
				synctest.Wait()
			}
			time.Sleep(time.Hour)
			cancel()
		}
		mutex.Lock()
		defer mutex.Unlock()
		if want := []int{100, 99, 100, 99}; !slices.Equal(checked, want) {
			t.Errorf("the checks had %v waiters, want %v", checked, want)
		}
	})
}
