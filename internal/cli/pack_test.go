package cli_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/writ-dev/writ/internal/audit"
	"github.com/writ-dev/writ/internal/manager/chain/keyring"
)

func TestVerbsOnAnAuditPack(t *testing.T) {
	t.Setenv("KUBECONFIG", "none")
	pack, key := readText(t, "../audit/testdata/pack-v1.gz"), readText(t, "../audit/testdata/pack-v1.pem")
	unpacked, err := gzip.NewReader(strings.NewReader(pack))
	if err != nil {
		t.Fatal(err)
	}
	lines, _ := io.ReadAll(unpacked)
	var edited bytes.Buffer
	repacked := gzip.NewWriter(&edited)
	_, _ = repacked.Write(bytes.ReplaceAll(lines, []byte(`"lead"`), []byte(`"boss"`)))
	_ = repacked.Close()
	stranger, _ := keyring.NewKeys()
	asSaved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(key, "\n", "\r\n"))
	files := map[string]string{
		"pack": pack, "cut": pack[:len(pack)/2], "edited": edited.String(),
		"key": key, "utf16": asSaved, "stranger": string(audit.EncodeKeys(stranger.Public())),
	}
	named := strings.NewReplacer("DECISION", string(regexp.MustCompile(`dec-\w+`).Find(lines)), "RUN", string(regexp.MustCompile(`run-[0-9a-f]{20}`).Find(lines)))
	for _, c := range []struct {
		command, want string
		status        int
	}{
		{"verify --pack pack --key key", "verified: 22 records of 2 runs in shop", 0},
		{"verify --pack - --key utf16 -o json", `"result": "verified"`, 0},
		{"verify --pack pack", "--pack needs --key", 1},
		{"verify --pack pack --key stranger", "no key of yours leads to", 1},
		{"verify --pack pack --key pack", "holds no key", 1},
		{"verify --pack key --key key", "is not an audit pack", 1},
		{"verify --pack cut --key key", "tamper_detected: cut: the file is damaged or cut short", 1},
		{"verify --pack edited --key key", "does not match its hash", 1},
		{"replay --all --pack pack --key key", "22 records", 0},
		{"replay --run RUN --pack pack --key key", "11 records", 0},
		{"replay --since 2026-03-02 --pack pack --key key -o json", `"equal": 11`, 0},
		{"replay DECISION --pack pack --key key -o json", `"side_effect_policy": "transcript_only"`, 0},
		{"replay DECISION --pack edited --key key", "tamper_detected", 1},
		{"replay --all --pack edited --key key", "Result: tamper_detected", 1},
		{"replay --all --pack cut --key key", "Result: tamper_detected", 1},
		{"replay dec-0 --pack pack --key key", "holds no record of dec-0", 1},
		{"replay --trace t --pack pack --key key", "holds no record of t", 1},
		{"replay DECISION --all", "not both", 1},
		{"replay --all --pack pack --key key --under desk@1.1.0", "2 loosened, money.refund: needs FINANCE", 1},
		{"replay --all --pack pack --key key --under desk@1.0.0", "decided as before", 0},
		{"export rows.csv --payloads", "only an audit pack holds payloads", 1},
		{"export out --since yesterday", "use a date", 1},
		{"export out --since 2026-02-01 --until 2026-01-01", "--since must be before --until", 1},
	} {
		stdout, stderr, status := runOffline(t, files, pack, strings.Fields(named.Replace(c.command))...)
		if status != c.status || !strings.Contains(stdout+stderr, c.want) {
			t.Errorf("%s: got %d and:\n%s%swant %d and %q", c.command, status, stdout, stderr, c.status, c.want)
		}
	}
}
