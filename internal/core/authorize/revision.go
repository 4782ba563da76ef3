package authorize

// A revision names the rules by which a call was decided, so that its record replays equal after the rules change.
const (
	// From revisionReliance on, a write also makes stale the evidence that its rules require or Rego reads.
	revisionReliance = 1
	// From revisionPeople on, escalations are put to people, and records name the chain of principals.
	revisionPeople = 2
	// From revisionSafeDefaults on, a repeat is never guessed at, a tool's own error settles a write,
	// denials last, and a denial that reads absent evidence refuses the write.
	revisionSafeDefaults = 3
	// From revisionReadAdvice on, no refusal tells the agent to make a write in order to get evidence.
	revisionReadAdvice = 4

	// CurrentRevision is the revision that decides new calls.
	CurrentRevision = revisionReadAdvice
)

// since reports whether the call is decided by the rules of this revision, or of a later one.
func (r Request) since(revision int) bool { return max(r.Revision, r.Run.Revision) >= revision }
