package player

import (
	"reflect"
	"strings"
	"testing"
)

const sample = `{"task":7,"trial":0,"steps":[{"tool":"think","expect":"allow"},{"tool":"think"},{"tool":"cancel","expect":"ALREADY_FLOWN"}]}`

func TestAFileFromWindowsReadsLikeACleanOne(t *testing.T) {
	clean, _ := parse([]byte(sample + "\n" + sample))
	saved, err := parse([]byte("\ufeff" + sample + "\r\n\r\n" + sample + "\r\n"))
	if err != nil || len(saved) != 2 || !reflect.DeepEqual(clean, saved) {
		t.Errorf("got %+v, %v", saved, err)
	}
}

func TestABadFileIsRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"\n": "no conversation", sample + "\n{": "line 2", `{"task":1}`: "no steps", `{"steps":[{}]}`: "steps[0] names no tool",
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestScoreCountsOnlyExpectationsAndNeedsTheRightRule(t *testing.T) {
	conversations, _ := parse([]byte(sample))
	expected, mismatches := Score(conversations, []Line{{Verdict: Allow}, {Verdict: Refuse}, {Verdict: Refuse, Rule: "NOT_CANCELLABLE"}})
	if expected != 2 || len(mismatches) != 1 || !strings.Contains(mismatches[0], "step 2") {
		t.Errorf("got %d, %q", expected, mismatches)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		if conversations, err := parse(data); (err == nil) != (len(conversations) > 0) {
			t.Errorf("got %d conversations and %v", len(conversations), err)
		}
	})
}
