package canon_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/writ-dev/writ/internal/core/canon"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMeasureIsAboveWhatDecodingTakesButNotFar(t *testing.T) {
	var members []string
	for i := range 15 {
		members = append(members, fmt.Sprintf(`"k%d":%d`, i, i))
	}
	for _, item := range []string{
		`10`, `{}`, `[[1]]`, `{"":{"":{"":0}}}`, `{"id":123,"name":"a \"[,{:","tags":["a","b"]}`,
		"{" + strings.Join(members[:9], ",") + "}", "{" + strings.Join(members, ",") + "}", `"` + strings.Repeat("{,", 50) + `"`,
	} {
		data := []byte("[" + strings.Repeat(item+",", 20_000) + "0]")
		before := liveHeap()
		value, err := canon.Decode(data)
		took, estimate := liveHeap()-before, canon.Measure(data).Bytes
		if err != nil || estimate < took || estimate > 3*took {
			t.Errorf("a list of %s took %d bytes (%v), and the estimate is %d", item, took, err, estimate)
		}
		runtime.KeepAlive(value)
		runtime.KeepAlive(data)
	}
}

func countValues(value any) int64 {
	count := int64(1)
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			count += countValues(item)
		}
	case map[string]any:
		for _, member := range value {
			count += countValues(member)
		}
	}
	return count
}

func FuzzMeasure(f *testing.F) {
	for _, seed := range []string{`{"a":[1,{"b":"\\"},"\",",[]],"c":{}}`, `}}:"\`, strings.Repeat("{", 100)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		size := canon.Measure(data)
		if value, err := canon.Decode(data); err == nil && size.Values < countValues(value) {
			t.Errorf("counted %d of %d values", size.Values, countValues(value))
		}
	})
}
