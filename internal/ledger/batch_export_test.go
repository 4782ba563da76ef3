package ledger

// WaitingSteps counts the steps that wait for the next batch.
func (l *Ledger) WaitingSteps() int {
	l.batcher.mutex.Lock()
	defer l.batcher.mutex.Unlock()
	return len(l.batcher.waiting)
}
