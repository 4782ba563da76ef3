package upstream

import "time"

// AgeToolLists makes every cached list of tools older.
func (s *Sender) AgeToolLists(by time.Duration) {
	for _, session := range s.sessions.Values() {
		session.listedAt = session.listedAt.Add(-by)
	}
}
