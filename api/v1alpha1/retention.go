package v1alpha1

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// AnnotationPayloadRetention, on a Namespace, is for how many days its runs' payloads are kept, such as "90d".
const AnnotationPayloadRetention = "writ.dev/payload-retention"

// PayloadRetention reads a Namespace's annotations. It returns 0 if payloads are kept for ever.
// Days are the only unit, so that no slip of the unit erases what was meant to stay.
func PayloadRetention(annotations map[string]string) (time.Duration, error) {
	text, set := annotations[AnnotationPayloadRetention]
	if !set {
		return 0, nil
	}
	digits, inDays := strings.CutSuffix(text, "d")
	days, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || !inDays || days == 0 {
		return 0, fmt.Errorf("the annotation %s is %.32q, so no payload expires; write a number of days, such as 90d", AnnotationPayloadRetention, text)
	}
	return time.Duration(days) * 24 * time.Hour, nil
}
