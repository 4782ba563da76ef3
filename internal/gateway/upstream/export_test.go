package upstream

import "time"

// AgeToolLists makes every cached list of tools older.
func (s *Sender) AgeToolLists(by time.Duration) {
	for _, session := range s.sessions.byKey.Values() {
		for kind, list := range session.lists {
			list.at = list.at.Add(-by)
			session.lists[kind] = list
		}
	}
}
