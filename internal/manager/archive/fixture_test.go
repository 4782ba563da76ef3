package archive_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/bucket"
	"github.com/writ-dev/writ/internal/bucket/buckettest"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/manager/archive"
	"github.com/writ-dev/writ/internal/manager/export"
	"github.com/writ-dev/writ/internal/manager/services/servicestest"
	"github.com/writ-dev/writ/internal/store"
	"github.com/writ-dev/writ/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const day = 24 * time.Hour

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// hooked runs a function before and after each use of a bucket.
type hooked struct {
	archive.Bucket
	hook func() error
}

func (b *hooked) around(use func() error) error {
	if b.hook == nil {
		return use()
	}
	if err := b.hook(); err != nil {
		return err
	}
	return errors.Join(use(), b.hook())
}

func (b *hooked) Put(ctx context.Context, key string, data []byte) error {
	return b.around(func() error { return b.Bucket.Put(ctx, key, data) })
}

func (b *hooked) Get(ctx context.Context, key string, limit int64) (data []byte, err error) {
	err = b.around(func() error { data, err = b.Bucket.Get(ctx, key, limit); return err })
	return data, err
}

func (b *hooked) Delete(ctx context.Context, prefix string) error {
	return b.around(func() error { return b.Bucket.Delete(ctx, prefix) })
}

type fixture struct {
	*servicestest.Desk
	t      testing.TB
	dir    string
	bucket *hooked
	// s3 is set if the bucket is there, and not in dir.
	s3 *buckettest.S3
}

func newFixture(t testing.TB, edits ...string) *fixture {
	t.Helper()
	return withBucket(t, servicestest.New(t, edits...))
}

func withBucket(t testing.TB, desk *servicestest.Desk) *fixture {
	f := &fixture{Desk: desk, t: t, dir: t.TempDir()}
	f.bucket = &hooked{Bucket: must(bucket.Open(t.Context(), "file://"+f.dir))}
	f.Options.Bucket, f.Archive.Bucket = f.bucket, f.bucket
	return f
}

// useS3 puts the bucket on a real server. It sets variables for the whole process, which only these clients read.
func (f *fixture) useS3() {
	weed := os.Getenv(buckettest.BinVariable)
	if weed == "" && os.Getenv("CI") == "" {
		f.t.Skipf("%s is not set; make test sets it", buckettest.BinVariable)
	}
	for _, variable := range buckettest.Environment() {
		name, value, _ := strings.Cut(variable, "=")
		must(0, os.Setenv(name, value))
	}
	f.s3 = must(buckettest.StartS3(f.t.Context(), weed))
	f.t.Cleanup(func() { must(0, f.s3.Remove()) })
	f.bucket.Bucket = must(bucket.Open(f.t.Context(), buckettest.URL(f.s3.Endpoint, "archive")))
}

// keep holds a run in the database.
func (f *fixture) keep(run string) {
	storetest.Alter(f.t, f.Options.Options, `INSERT INTO restored_runs VALUES ('`+f.Gateway.Tenant+`', 0, '`+run+`', 9000000000000000)`)
}

// age anchors what has been recorded, and lets it grow old.
func (f *fixture) age() {
	must(0, f.Checkpoint.Publish(f.t.Context()))
	f.Clock.Advance(3 * day)
}

func (f *fixture) move(want int) {
	f.t.Helper()
	f.age()
	if moved, err := f.Archive.Move(f.t.Context(), day); err != nil || moved != want {
		f.t.Fatalf("archived %d runs (%v), want %d", moved, err, want)
	}
}

func (f *fixture) runsInDatabase() int {
	return len(must(store.List(f.t.Context(), f.DB, (*store.Tx).Runs, store.Query{})).Items)
}

// files lists what the bucket has beside its marker.
func (f *fixture) files() (paths []string) {
	if f.s3 != nil {
		paths = must(f.s3.Keys(f.t.Context(), "archive"))
	}
	must(0, filepath.WalkDir(f.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return slices.DeleteFunc(paths, func(path string) bool { return filepath.Base(path) == "marker" })
}

// export runs between after each page but the last.
func (f *fixture) export(filter audit.Filter, between func()) (pack []byte, _ error) {
	request := export.Request{Tenant: f.Gateway.Tenant, Detail: export.Payloads, Filter: filter}
	for {
		page, err := export.New(f.Ledger).Page(f.t.Context(), request)
		if pack, request.Continue = append(pack, page.Lines...), page.Continue; err != nil || page.Continue == nil {
			return pack, err
		}
		between()
	}
}

func (f *fixture) count(pack []byte) audit.Counts {
	reader := must(audit.NewReader(bytes.NewReader(pack), f.Keys.Public()))
	must(0, reader.Verify(func(audit.Counts) {}))
	return reader.Counts
}

// wantIntact checks the database, the anchors and an export.
func (f *fixture) wantIntact(runs int64) audit.Counts {
	f.t.Helper()
	must(f.Verifier.All(f.t.Context()))
	must(f.Archive.CheckAll(f.t.Context(), f.Gateway.Tenant))
	counts := f.count(must(f.export(audit.Filter{}, func() {})))
	if counts.Runs != runs {
		f.t.Errorf("the export has %d runs, want %d", counts.Runs, runs)
	}
	return counts
}

func wantTampered(t *testing.T, what string, err error) {
	t.Helper()
	if _, tampered := errors.AsType[*record.TamperError](err); !tampered {
		t.Errorf("%s gave %v, want it noticed", what, err)
	}
}
