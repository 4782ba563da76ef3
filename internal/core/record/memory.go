package record

// The kinds of entry that memory adds to the chain of a run.
const (
	KindMemory Kind = "memory" // a fact is proposed, reviewed or corrected
	KindRecall Kind = "recall" // the run is given memories
)

// OpeningRecall is the place of the entry that holds the memories with which a run opened, if it had any.
const OpeningRecall = 2

// Recall is the body of a KindRecall entry. Its payload holds those of the memories that the run had not been given before.
type Recall struct {
	Memories []string `json:"memories"`
}
