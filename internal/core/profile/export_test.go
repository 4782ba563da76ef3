package profile

// Controls returns every control that ContextOS defines.
func Controls() []Control { return controls }
