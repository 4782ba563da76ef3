package record

// LinkType says what a Link adds to a decision.
type LinkType string

// The types of link.
const (
	// LinkException says that the decision departed from the rule in Target.
	LinkException LinkType = "exception"
	// LinkPrecedent says that the decision relied on the earlier one in Target.
	LinkPrecedent LinkType = "precedent"
	// LinkOutcome says what came of the decision later: Target names it, and Assessment weighs it.
	LinkOutcome LinkType = "outcome"
	// LinkOffer says that the run was shown the precedents in Offered, which may be none. It has no Decision.
	LinkOffer LinkType = "offer"
)

// Link is the body of an entry that adds to a decision of its run, which is
// never edited. Its payload, if it has one, is a Note.
type Link struct {
	Type       LinkType `json:"type"`
	Decision   string   `json:"decision,omitempty"`
	Target     string   `json:"target,omitempty"`
	Assessment string   `json:"assessment,omitempty"`
	Offered    []string `json:"offered,omitempty"`
	// By is the Kubernetes username of the person or agent that said so.
	By string `json:"by"`
}

// Note is what someone wrote in their own words.
type Note struct {
	Text string `json:"text"`
}
