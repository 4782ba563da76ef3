package store

// WaitingSteps counts the steps that wait for the next batch.
func (s *Store) WaitingSteps() int {
	s.batcher.mutex.Lock()
	defer s.batcher.mutex.Unlock()
	return len(s.batcher.waiting)
}
