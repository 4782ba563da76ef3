package upstream

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/writ-dev/writ/internal/core/canon"
)

// maxFormBytes bounds a query or form, which repeats a name for each value under it.
const maxFormBytes = 16 << 20

// form builds a query or a form body.
type form struct {
	values url.Values
	size   int
}

// encodeForm writes fields so that no two of them can be read as one. An object goes as
// name[field]=value. A list of plain values repeats its name, or is joined; any other has indexes.
func encodeForm(fields map[string]json.RawMessage, joined []string) (string, error) {
	f := form{values: url.Values{}}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if name == "_method" {
			return "", errors.New(`the argument "_method" would change the request's method on many servers`)
		}
		if root, _, nested := strings.Cut(name, "["); nested && fields[root] != nil {
			return "", fmt.Errorf("the argument %.64q would be read as part of %.64q", name, root)
		}
		value, _ := canon.Decode(fields[name])
		if err := f.addField(name, value, slices.Contains(joined, name)); err != nil {
			return "", fmt.Errorf("the argument %.64q %w", name, err)
		}
	}
	return f.values.Encode(), nil
}

func (f *form) addField(name string, value any, joined bool) error {
	texts, plain := plainTexts(value)
	_, isList := value.([]any)
	switch {
	case joined && (!plain || isList && strings.Contains(strings.Join(texts, ""), ",")):
		return errors.New("is joined with commas, so its items must be plain values with no comma")
	case !plain:
		return f.addNested(name, value)
	case joined && len(texts) > 0:
		return f.add(name, strings.Join(texts, ","))
	}
	for _, text := range texts {
		if err := f.add(name, text); err != nil {
			return err
		}
	}
	return nil
}

func (f *form) addNested(name string, value any) error {
	if err := f.addSize(len(name)); err != nil {
		return err
	}
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for _, field := range slices.Sorted(maps.Keys(value)) {
			if field == "" || strings.ContainsAny(field, "[]") {
				return errors.New("has a field whose name is empty or holds a bracket, which a query or form cannot carry")
			}
			if err := f.addNested(name+"["+field+"]", value[field]); err != nil {
				return err
			}
		}
	case []any:
		for i, item := range value {
			if err := f.addNested(name+"["+strconv.Itoa(i)+"]", item); err != nil {
				return err
			}
		}
	default:
		return f.add(name, fmt.Sprint(value))
	}
	return nil
}

func (f *form) add(name, text string) error {
	f.values.Add(name, text)
	return f.addSize(len(name) + len(text))
}

func (f *form) addSize(bytes int) error {
	f.size += bytes
	if f.size > maxFormBytes {
		return errors.New("takes the query or form past the limit of 16 MiB")
	}
	return nil
}

// plainTexts returns the texts of a string, number or boolean, or of a list of those. Null has none.
func plainTexts(value any) (texts []string, plain bool) {
	values, isList := value.([]any)
	if !isList && value != nil {
		values = []any{value}
	}
	for _, value := range values {
		switch value.(type) {
		case string, json.Number, bool:
			texts = append(texts, fmt.Sprint(value))
		default:
			return nil, false
		}
	}
	return texts, true
}
