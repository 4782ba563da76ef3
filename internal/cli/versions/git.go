package versions

import (
	"bytes"
	"context"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/writ-dev/writ/internal/cli/manifest"
)

// maxCommits bounds how far back the history of a directory is read.
const maxCommits = "20"

// committed returns the versions in the last commits that changed a directory. Without git or a history, there are none.
func committed(ctx context.Context, dir string, recursive bool) (entries Entries) {
	git := func(args ...string) []byte {
		out, _ := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...).Output() // A failure gives no evidence.
		return out
	}
	list := []string{"ls-tree", "-z"}
	if recursive {
		list = append(list, "-r")
	}
	seen := map[string]bool{}
	for commit := range strings.FieldsSeq(string(git("rev-list", "--max-count", maxCommits, "HEAD", "--", "."))) {
		for line := range strings.SplitSeq(string(git(append(list, commit)...)), "\x00") {
			info, name, _ := strings.Cut(line, "\t")
			_, blob, isFile := strings.Cut(info, " blob ")
			if !isFile || seen[blob] || !slices.Contains([]string{".json", ".yaml", ".yml"}, path.Ext(name)) {
				continue
			}
			seen[blob] = true
			objects, _ := manifest.Read(name, bytes.NewReader(git("cat-file", "blob", blob))) // What cannot be read was never applied.
			entries = append(entries, EntriesOf(objects)...)
		}
	}
	return entries
}
