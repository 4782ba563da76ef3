package versions

import (
	"strings"
	"testing"
)

func FuzzALockReadsBackAsItWasWritten(f *testing.F) {
	digest := "@sha256:" + strings.Repeat("0", 64)
	f.Add("\ufeff# note\r\nContextPack shop/a-1.0.0 a@1.0.0" + digest + "\r\nCapability b a.b@1.10.0" + digest)
	f.Add("<<<<<<< HEAD\n")
	f.Fuzz(func(t *testing.T, text string) {
		entries, err := parseLock([]byte(text))
		if err != nil {
			return
		}
		again, err := parseLock([]byte(entries.Format()))
		if err != nil || len(again) != len(entries) || again.Format() != entries.Format() {
			t.Errorf("%v became %v (%v)", entries, again, err)
		}
	})
}
