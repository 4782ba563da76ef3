package gateway

// WaitingForMemory counts the calls that wait for it.
func (g *Gateway) WaitingForMemory() int { return g.memory.Waiting() }
