package audit_test

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"errors"
	"flag"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ-dev/writ/api/spec"
	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/core/pack"
	"github.com/writ-dev/writ/internal/core/pack/packtest"
	"github.com/writ-dev/writ/internal/core/record"
	"github.com/writ-dev/writ/internal/core/replay"
)

// stored returns a pack in the first released format, which must never be written again. It holds two
// runs of work with a rotation between them, and a version 1.1.0 that needs approval only above 5000.
func stored() ([]byte, record.PublicKeys) {
	lines := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/pack-v1.gz")))))
	return must(io.ReadAll(lines)), must(audit.ParseKeys(must(os.ReadFile("testdata/pack-v1.pem"))))
}

func TestAStoredPackVerifiesAndReplays(t *testing.T) {
	pack, keys := stored()
	if counts, err := verify(pack, keys); err != nil || counts.Runs != 2 {
		t.Errorf("got %+v (%v), want 2 runs", counts, err)
	}
	const records = 22
	wantReplays(t, pack, keys, audit.Selection{}, replay.Equal, records)
	must(verify(bytes.ReplaceAll(pack, []byte("\n"), []byte("\r\n")), keys))
}

func TestAnyEditOfAPackIsDetected(t *testing.T) {
	must(0, flag.Set("rapid.seed", "1"))
	pack, keys := stored()
	genuine := slices.Collect(strings.Lines(string(pack)))
	last := len(genuine) - 1
	field := func(line, name string) string {
		_, rest, _ := strings.Cut(line, `"`+name+`":"`)
		value, _, _ := strings.Cut(rest, `"`)
		return value
	}
	rapid.Check(t, func(r *rapid.T) {
		lines := slices.Clone(genuine)
		i, j := rapid.IntRange(1, last-1).Draw(r, "line"), rapid.IntRange(1, last).Draw(r, "other")
		edits := map[string]func(){
			"change":        func() { lines[i] = strings.Replace(lines[i], "1", "2", 1) },
			"remove":        func() { lines = slices.Delete(lines, i, i+1) },
			"reorder":       func() { lines[i], lines[j] = lines[j], lines[i] },
			"insert":        func() { lines = slices.Insert(lines, j, lines[i]) },
			"append":        func() { lines = append(lines, lines[i]) },
			"cut":           func() { lines = lines[:j] },
			"cut and close": func() { lines = append(lines[:i], lines[last]) },
			"rename":        func() { lines[0] = strings.Replace(lines[0], `"shop"`, `"bank"`, 1) },
			"swap a payload": func() {
				lines[i] = strings.Replace(lines[i], `"payload":"`+field(lines[i], "payload"), `"payload":"`+field(lines[j], "payload"), 1)
			},
			"drop a payload": func() {
				lines[i] = strings.Replace(lines[i], `"payload":"`+field(lines[i], "payload")+`"`, `"erased":true`, 1)
			},
			"delete a chain": func() {
				lines = slices.DeleteFunc(lines, func(line string) bool { return field(line, "chain") == field(genuine[last-1], "chain") })
			},
		}
		edits[rapid.SampledFrom(slices.Sorted(maps.Keys(edits))).Draw(r, "edit")]()
		if slices.Equal(lines, genuine) {
			r.Skip("that changed nothing")
		}
		edited := []byte(strings.Join(lines, ""))
		_, err := verify(edited, keys)
		wantTampered(t, "verifying", err)
		_, err = replays(t, edited, keys, audit.Selection{Decision: "none"})
		wantTampered(t, "replaying", err)
	})
}

func TestNothingRidesOnTheLineOfACheckpoint(t *testing.T) {
	pack, keys := stored()
	lines := slices.Collect(strings.Lines(string(pack)))
	first, last := lines[0], lines[len(lines)-1]
	before, forged := strings.TrimSuffix(string(pack), last), strings.Replace(first, `"shop"`, `"bank"`, 1)
	joined := func(a, b string) string { return strings.TrimSuffix(a, "}\n") + "," + b[1:] }
	for name, edited := range map[string]string{
		"a forged header":   joined(forged, last) + string(pack),
		"an entry":          before + joined(lines[len(lines)-2], last),
		"an unknown member": before + joined(`{"note":"audited"}`+"\n", last),
		"two checkpoints":   before + joined(last, last),
	} {
		_, err := verify([]byte(edited), keys)
		wantTampered(t, name, err)
	}
	if _, err := verify([]byte(first+string(pack)), keys); err == nil || !strings.Contains(err.Error(), "second header") {
		t.Errorf("a second header gave %v", err)
	}
}

func TestALaterFormatIsRefusedByName(t *testing.T) {
	if _, err := verify([]byte(`{"header":{"format":"writ.audit.v2"}}`), nil); err == nil || !strings.Contains(err.Error(), "later kubectl writ") {
		t.Errorf("got %v", err)
	}
}

func FuzzReader(f *testing.F) {
	pack, keys := stored()
	want := must(verify(pack, keys))
	f.Add(pack)
	f.Add(pack[:bytes.IndexByte(pack, '\n')+1])
	f.Fuzz(func(t *testing.T, text []byte) {
		if counts, err := verify(text, keys); err == nil && counts != want {
			t.Errorf("another pack verifies, with %+v", counts)
		}
		if r, err := audit.NewReader(bytes.NewReader(text), keys); err == nil {
			for replayed := range r.Replay(t.Context(), audit.Selection{}) {
				if replayed.Status == replay.Mismatch {
					t.Errorf("an edit passed for a genuine record: %+v", replayed)
				}
			}
		}
	})
}

func TestWhatIf(t *testing.T) {
	lines, keys := stored()
	edited := func(edits ...string) *pack.Pack { return packtest.Pin(t, edits...).Pack }
	for name, c := range map[string]struct {
		candidate audit.Candidate
		loosened  int
	}{
		"the same pack":       {candidate: audit.Candidate{Published: spec.Ref(edited().Version.String())}},
		"a published version": {candidate: audit.Candidate{Published: spec.Ref(edited().Version.ID + "@1.1.0")}, loosened: 4},
		"a draft":             {candidate: audit.Candidate{Pack: edited("3000", "9000", "3000", "9000")}, loosened: 4},
	} {
		found, runs, err := reader(lines, keys).WhatIf(t.Context(), audit.Selection{}, c.candidate, func(audit.Counts) {})
		if err != nil || runs != 2 || found.Calls == 0 || found.Loosened != c.loosened || found.Tightened+found.Missing != 0 {
			t.Errorf("%s: got %s (%v), want %d loosened", name, found.Summary(), err, c.loosened)
		}
	}
	_, _, err := reader(lines, keys).WhatIf(t.Context(), audit.Selection{}, audit.Candidate{Published: "other.pack@9.0.0"}, func(audit.Counts) {})
	if err == nil || !strings.Contains(err.Error(), "had not published") {
		t.Errorf("an unknown version gave %v", err)
	}
}

func FuzzParseKeys(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/pack-v1.pem")))
	f.Fuzz(func(t *testing.T, text []byte) {
		keys, err := audit.ParseKeys(text)
		if err == nil && !maps.EqualFunc(keys, must(audit.ParseKeys(audit.EncodeKeys(keys))), func(a, b ed25519.PublicKey) bool { return a.Equal(b) }) {
			t.Error("the keys do not come back from their encoding")
		}
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func reader(pack []byte, keys record.PublicKeys) *audit.Reader {
	return must(audit.NewReader(bytes.NewReader(pack), keys))
}

func verify(pack []byte, keys record.PublicKeys) (audit.Counts, error) {
	r, err := audit.NewReader(bytes.NewReader(pack), keys)
	if err != nil {
		return audit.Counts{}, err
	}
	err = r.Verify(func(audit.Counts) {})
	return r.Counts, err
}

func replays(t *testing.T, pack []byte, keys record.PublicKeys, selection audit.Selection) (map[replay.Status]int, error) {
	t.Helper()
	found := map[replay.Status]int{}
	for replayed, err := range reader(pack, keys).Replay(t.Context(), selection) {
		if err != nil {
			return found, err
		}
		found[replayed.Status]++
	}
	return found, nil
}

func wantReplays(t *testing.T, pack []byte, keys record.PublicKeys, selection audit.Selection, status replay.Status, records int) {
	t.Helper()
	if found, err := replays(t, pack, keys, selection); err != nil || len(found) != 1 || found[status] != records {
		t.Errorf("got %v (%v), want %d records %s", found, err, records, status)
	}
}

func wantTampered(t *testing.T, what string, err error) {
	t.Helper()
	if _, tampered := errors.AsType[*record.TamperError](err); !tampered {
		t.Errorf("%s gave %v, want tampering detected", what, err)
	}
}
