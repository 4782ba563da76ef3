package authorize

import (
	"encoding/json"
	"strings"
	"unicode"

	"github.com/writ-dev/writ/internal/core/canon"
)

const maxSubjectID = 256

// subjectID turns a decoded value into an id. 881, 881.0 and "881" are one subject.
func subjectID(value any) (string, bool) {
	id, _ := value.(string)
	if number, ok := value.(json.Number); ok {
		encoded, _ := canon.Marshal(number)
		id = string(encoded)
	}
	return id, id != "" && len(id) <= maxSubjectID && !strings.ContainsFunc(id, unicode.IsControl)
}
