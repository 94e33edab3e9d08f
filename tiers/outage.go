package tiers

// Watch calls changed with the cause when a shared tier's reads begin to be
// skipped, and with nil when it answers again. changed must not use the tier.
func Watch(tier Tier, changed func(cause error)) {
	if g, ok := tier.(*guarded); ok {
		g.reads.mu.Lock()
		defer g.reads.mu.Unlock()
		g.reads.changed = changed
	}
}

// IsDown reports whether a shared tier was skipped and has not answered since.
func IsDown(tier Tier) bool {
	g, ok := tier.(*guarded)
	if !ok {
		return false
	}
	g.reads.mu.Lock()
	defer g.reads.mu.Unlock()
	return g.reads.rest > 0
}
