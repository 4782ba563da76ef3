package export_test

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/manager/export"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store/storetest"
)

// BenchmarkScale queries, exports and verifies WRIT_RECORDS decisions, with the manager's and
// the plugin's work in one process. Run it with -benchtime 1x.
func BenchmarkScale(b *testing.B) {
	desk := servicestest.New(b)
	records := must(strconv.Atoi(cmp.Or(os.Getenv("WRIT_RECORDS"), "2000")))
	start := time.Now()
	bulk := must(servicestest.Write(b.Context(), desk.Ledger, desk.Gateway.Tenant, records))
	written := time.Now()
	must(0, desk.Graph.Project(b.Context()))
	fmt.Printf("Wrote %d decisions in %s, and built their graph in %s\n", bulk.Decisions, written.Sub(start), time.Since(written))
	if storetest.Server != nil {
		// As autovacuum would have by the time that a ledger is this large.
		must(0, storetest.Server.Exec(b.Context(), desk.Options.URL, "ANALYZE"))
	}
	benchmarkQueries(b, desk.Ledger, bulk)
	path := filepath.Join(b.TempDir(), "pack.gz")
	measure := func(name string, job func() audit.Counts) {
		b.Run(name, func(b *testing.B) {
			peak := watchHeap()
			for b.Loop() {
				if counts := job(); int(counts.Runs) != bulk.Runs {
					b.Fatalf("got %+v of %d runs", counts, bulk.Runs)
				}
			}
			b.ReportMetric(float64(peak())/(1<<20), "peak-heap-MiB")
			b.ReportMetric(float64(b.N*bulk.Decisions)/b.Elapsed().Seconds(), "decisions/s")
		})
	}
	measure("verify-live", func() audit.Counts {
		source := open(b.Context(), desk, export.Nothing, audit.Filter{})
		must(io.Copy(io.Discard, source))
		return source.last.Counts
	})
	measure("verify-live-by-time", func() audit.Counts {
		source := open(b.Context(), desk, export.Nothing, audit.Filter{Since: servicestest.BulkStart})
		must(io.Copy(io.Discard, source))
		return source.last.Counts
	})
	measure("export", func() audit.Counts {
		source, file := open(b.Context(), desk, export.Payloads, audit.Filter{}), must(os.Create(path))
		compressed := must(gzip.NewWriterLevel(file, gzip.BestSpeed))
		must(io.Copy(compressed, source))
		must(0, errors.Join(compressed.Close(), file.Close()))
		return source.last.Counts
	})
	measure("verify-pack", func() audit.Counts {
		file := must(os.Open(path))
		defer file.Close()
		r := must(audit.NewReader(must(gzip.NewReader(file)), desk.Keys.Public()))
		must(0, r.Verify(func(audit.Counts) {}))
		return r.Counts
	})
}

// watchHeap samples the heap, garbage included, until the function that it returns is asked for the peak.
func watchHeap() func() uint64 {
	runtime.GC()
	var peak uint64
	var watcher sync.WaitGroup
	stop := make(chan struct{})
	watcher.Go(func() {
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for ticks := time.Tick(5 * time.Millisecond); ; {
			metrics.Read(sample)
			peak = max(peak, sample[0].Value.Uint64())
			select {
			case <-stop:
				return
			case <-ticks:
			}
		}
	})
	return func() uint64 {
		close(stop)
		watcher.Wait()
		return peak
	}
}
