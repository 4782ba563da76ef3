package replay

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writ-dev/writ/internal/core/canon"
)

// Difference is one place where a replayed record is not the recorded one. The values are JSON.
type Difference struct {
	Path     string `json:"path"`
	Recorded string `json:"recorded"`
	Replayed string `json:"replayed"`
}

// compare returns nothing only if the two documents are equal byte for byte.
func compare(recorded, replayed []byte) []Difference {
	if bytes.Equal(recorded, replayed) {
		return nil
	}
	left, _ := canon.Decode(recorded)
	right, _ := canon.Decode(replayed)
	if differences := diff("", left, right); len(differences) > 0 {
		return differences
	}
	return []Difference{{Recorded: string(recorded), Replayed: string(replayed)}}
}

func diff(path string, left, right any) []Difference {
	var differences []Difference
	leftObject, isLeftObject := left.(map[string]any)
	rightObject, isRightObject := right.(map[string]any)
	leftList, isLeftList := left.([]any)
	rightList, isRightList := right.([]any)
	switch {
	case isLeftObject && isRightObject:
		for _, key := range sortedKeys(leftObject, rightObject) {
			differences = append(differences, diff(path+"."+key, leftObject[key], rightObject[key])...)
		}
	case isLeftList && isRightList && len(leftList) == len(rightList):
		for i := range leftList {
			differences = append(differences, diff(fmt.Sprintf("%s[%d]", path, i), leftList[i], rightList[i])...)
		}
	default:
		recorded, _ := canon.Marshal(left)
		replayed, _ := canon.Marshal(right)
		if !bytes.Equal(recorded, replayed) {
			differences = []Difference{{Path: strings.TrimPrefix(path, "."), Recorded: string(recorded), Replayed: string(replayed)}}
		}
	}
	return differences
}

func sortedKeys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
