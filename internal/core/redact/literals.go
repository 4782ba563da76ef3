package redact

import (
	"errors"
	"slices"
)

const (
	// prefixLength is how much of a value indexes it. A shorter one is removed only as a whole word.
	prefixLength = 4
	// maxLiteralWork bounds the search, in bytes compared, for values that all begin alike.
	maxLiteralWork = 1 << 30
	lookupWork     = 32
)

// literals is a set of values that can all be searched for in one scan of a text.
type literals struct {
	// names maps each value to the redaction that removed it.
	names   map[string]string
	lengths map[string][]int
	work    int
}

func newLiterals() *literals {
	return &literals{names: map[string]string{}, lengths: map[string][]int{}}
}

func (l *literals) add(value, name string) {
	l.names[value] = name
	if len(value) < prefixLength {
		return
	}
	if prefix := value[:prefixLength]; !slices.Contains(l.lengths[prefix], len(value)) {
		l.lengths[prefix] = append(l.lengths[prefix], len(value))
	}
}

func (l *literals) find(text string) []span {
	var spans []span
	try := func(start, end int) {
		if name, ok := l.names[text[start:end]]; ok && len(spans) < maxMatches {
			spans = append(spans, span{start, end, name})
		}
	}
	for start := 0; start < len(text) && len(l.names) > 0 && l.work <= maxLiteralWork; start++ {
		for end := start + 1; !isWordAt(text, start-1) && end < start+prefixLength && end <= len(text); end++ {
			if !isWordAt(text, end) {
				try(start, end)
			}
		}
		for _, length := range l.lengths[text[start:min(start+prefixLength, len(text))]] {
			if l.work += lookupWork; start+length <= len(text) {
				l.work += length
				try(start, start+length)
			}
		}
	}
	return spans
}

func (l *literals) err() error {
	if l.work > maxLiteralWork {
		return errors.New("the text holds too many near copies of the values that paths removed to be searched for them")
	}
	return nil
}
