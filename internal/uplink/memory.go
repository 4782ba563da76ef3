package uplink

// The verbs of memory. Each takes a Posted.
const (
	VerbRemember = "remember"
	VerbRecall   = "recall"
)
