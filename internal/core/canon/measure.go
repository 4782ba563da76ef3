package canon

// Size is the size of a JSON text once it is decoded. Small values need many times more memory than their text.
type Size struct {
	Values int64
	// Bytes is an estimate, on the high side, of the memory that Decode needs.
	Bytes int64
}

// Measure returns the size of a JSON text without allocating. For any other text the result means nothing.
func Measure(data []byte) Size {
	const (
		// valueBytes covers an interface, what it points to, and a list's spare capacity.
		valueBytes = 56
		// A map is a header and then, unless it is empty, room for eight members. Each further member adds to it.
		mapBytes, firstMemberBytes, inlineMembers, laterMemberBytes = 48, 288, 8, 80
	)
	size := Size{Values: 1, Bytes: int64(len(data))}
	var members [MaxDepth + 1]int
	for i, depth := 0, 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			i = closingQuote(data, i)
		case ',', '[':
			size.Values++
		case '{':
			depth = min(depth+1, MaxDepth)
			members[depth] = 0
			size.Bytes += mapBytes
		case '}':
			depth = max(depth-1, 0)
		case ':':
			if members[depth]++; members[depth] == 1 {
				size.Values++
				size.Bytes += firstMemberBytes
			} else if members[depth] > inlineMembers {
				size.Bytes += laterMemberBytes
			}
		}
	}
	size.Bytes += size.Values * valueBytes
	return size
}

func closingQuote(data []byte, opening int) int {
	i := opening + 1
	for ; i < len(data) && data[i] != '"'; i++ {
		if data[i] == '\\' {
			i++
		}
	}
	return i
}
