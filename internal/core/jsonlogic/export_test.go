package jsonlogic

// Eval is for comparing values with the reference's; the product needs only Holds.
// It returns the expression's value for data, which is as canon.Decode gives
// it. A number that was computed is a float64, and may be infinite or NaN.
func (e *Expr) Eval(data any) (any, error) {
	var m machine
	value := m.export(m.eval(e.logic, data))
	if m.err != nil {
		return nil, m.err
	}
	return value, nil
}

// export copies a result with nil for undefined. It is metered because a
// reduce can build a list that holds itself twice over, again and again.
func (m *machine) export(value any) any {
	defer m.leave()
	if !m.enter(elementCost) {
		return nil
	}
	switch value := value.(type) {
	case undefined:
		return nil
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = m.export(item)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(value))
		for key, item := range value {
			object[key] = m.export(item)
		}
		return object
	}
	return m.checked(value)
}
