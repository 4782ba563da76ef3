package apiserver

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maxCellRunes keeps one long value from pushing the other columns off the screen.
const maxCellRunes = 80

// column is one column of what kubectl get prints, between the name and the age.
type column[T client.Object] struct {
	name, description string
	priority          int32
	text              func(T) string
}

// The priorities of columns: shown always, or with -o wide.
const (
	always int32 = iota
	wide
)

// ConvertToTable renders one object or a list of them.
func (s *resource[Row, T]) ConvertToTable(_ context.Context, object, _ runtime.Object) (*metav1.Table, error) {
	table := &metav1.Table{ColumnDefinitions: s.headers(), Rows: []metav1.TableRow{}}
	items := []runtime.Object{object}
	if list, isList := object.(metav1.ListInterface); isList {
		table.Continue = list.GetContinue()
		var err error
		if items, err = meta.ExtractList(object); err != nil {
			return nil, err
		}
	}
	for _, item := range items {
		typed, ok := item.(T)
		if !ok {
			return nil, fmt.Errorf("%T has no place in a table of %s", item, s.plural)
		}
		cells := []any{typed.GetName()}
		for _, column := range s.kind.columns {
			cells = append(cells, cell(column.text(typed)))
		}
		cells = append(cells, duration.HumanDuration(time.Since(typed.GetCreationTimestamp().Time)))
		table.Rows = append(table.Rows, metav1.TableRow{Cells: cells, Object: runtime.RawExtension{Object: item}})
	}
	return table, nil
}

func (s *resource[Row, T]) headers() []metav1.TableColumnDefinition {
	headers := []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name", Description: "The name in the ledger."}}
	for _, column := range s.kind.columns {
		headers = append(headers, metav1.TableColumnDefinition{
			Name: column.name, Type: "string", Description: column.description, Priority: column.priority,
		})
	}
	return append(headers, metav1.TableColumnDefinition{Name: "Age", Type: "string", Description: "How long ago it was recorded."})
}

// cell makes users' text safe for a terminal. kubectl escapes ESC, but not the other control characters,
// nor the characters that change the direction of text.
func cell(text string) string {
	if text == "" {
		return "<none>"
	}
	if runes := []rune(text); len(runes) > maxCellRunes {
		text = string(runes[:maxCellRunes-3]) + "..."
	}
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// expiry says how long is left, while a deadline still matters and has not passed.
func expiry(deadline metav1.Time, matters bool) string {
	left := time.Until(deadline.Time)
	if !matters || left <= 0 {
		return ""
	}
	return "in " + duration.HumanDuration(left)
}
