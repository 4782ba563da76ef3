package manager

import (
	"testing"
	"time"
)

func TestASecondManagerWaitsForTheFirst(t *testing.T) {
	dir := t.TempDir()
	unlock, err := lockDataDir(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	second := make(chan error, 1)
	go func() {
		unlock, err := lockDataDir(t.Context(), dir)
		if err == nil {
			unlock()
		}
		second <- err
	}()
	select {
	case err := <-second:
		t.Fatalf("the second did not wait: %v", err)
	case <-time.After(100 * time.Millisecond):
	}
	unlock()
	if err := <-second; err != nil {
		t.Fatal(err)
	}
}
