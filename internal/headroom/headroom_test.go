package headroom

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestTheCollectorFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	Keep(16 << 20)
	setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for _, want := range []struct{ mebibytes, least, most uint64 }{{0, 200, 400}, {16, 80, 100}, {128, 33, 33}, {0, 200, 400}} {
		held, got := make([]byte, want.mebibytes<<20), uint64(0)
		for tries := 0; got < want.least || got > want.most; tries++ {
			if tries == 10000 {
				t.Fatalf("with %d MiB in use, the percentage stays at %d", want.mebibytes, got)
			}
			runtime.GC()
			metrics.Read(setting)
			got = setting[0].Value.Uint64()
		}
		runtime.KeepAlive(held)
	}
}
