package contract

import (
	"fmt"
	"strings"
)

// Fault is one thing that is wrong with a document, and where.
type Fault struct {
	// Path locates the fault, such as policy_layer.policy_bundles[0].priority. It is empty for the whole document.
	Path    string `json:"path"`
	Message string `json:"message"`
}

func (f Fault) String() string {
	if f.Path == "" {
		return f.Message
	}
	return f.Path + ": " + f.Message
}

// Faults lists what is wrong with a document. Test it with len: an empty list
// stored in an error is not nil.
type Faults []Fault

func (f Faults) Error() string {
	lines := make([]string, len(f))
	for i, fault := range f {
		lines[i] = fault.String()
	}
	return strings.Join(lines, "; ")
}

// Addf appends a fault at path.
func (f *Faults) Addf(path, format string, args ...any) {
	*f = append(*f, Fault{Path: path, Message: fmt.Sprintf(format, args...)})
}

// Under returns the faults with prefix added to each path.
func (f Faults) Under(prefix string) Faults {
	var moved Faults
	for _, fault := range f {
		moved = append(moved, Fault{Path: join(prefix, fault.Path), Message: fault.Message})
	}
	return moved
}

func join(prefix, path string) string {
	if prefix == "" || path == "" || path[0] == '[' || path[0] == '.' {
		return prefix + path
	}
	return prefix + "." + path
}

func index(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

// quote shows enough of a user's text to recognise it by.
func quote(text string) string { return fmt.Sprintf("%.80q", text) }
