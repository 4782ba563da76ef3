package canon

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxPathLength keeps an error readable whatever keys the sender chose.
const maxPathLength = 200

var (
	indexStep = regexp.MustCompile(`^[0-9]{1,9}$`)
	plainStep = regexp.MustCompile(`^[\w$@/-]{1,80}$`)
)

// at puts a path such as items[2].price before an error.
func at(pointer jsontext.Pointer, err error) error {
	var path strings.Builder
	for step := range pointer.Tokens() {
		if path.Len() > maxPathLength {
			path.WriteString("...")
			break
		}
		switch {
		case indexStep.MatchString(step):
			path.WriteString("[" + step + "]")
		case plainStep.MatchString(step):
			path.WriteString("." + step)
		default:
			fmt.Fprintf(&path, "[%.80q]", step)
		}
	}
	if path.Len() == 0 {
		return err
	}
	return fmt.Errorf("%s: %w", strings.TrimPrefix(path.String(), "."), err)
}
