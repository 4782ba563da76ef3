package cli

import (
	"io"
	"strings"
	"testing"
	"time"
)

func TestALongJobShowsProgressOnStandardError(t *testing.T) {
	var notices strings.Builder
	var now time.Time
	root := newRoot(env{out: io.Discard, err: &notices, now: func() time.Time { now = now.Add(time.Second); return now }})
	root.SetArgs(strings.Fields("replay --all --pack ../audit/testdata/pack-v1.gz --key ../audit/testdata/pack-v1.pem"))
	if err := root.ExecuteContext(t.Context()); err != nil || strings.Count(notices.String(), "runs so far\n") != 11 {
		t.Errorf("got %v, want a line for every other one of 22 records:\n%s", err, &notices)
	}
}
