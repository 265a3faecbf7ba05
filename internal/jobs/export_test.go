package jobs

// Running counts the leases that the node holds.
func (s *Scheduler) Running() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.held)
}

// Renew renews the lease now, as its timer would.
func (l *Lease) Renew() { l.renew() }

// Keeper returns the lease of the job's keeper.
func (l *Lease) Keeper() *Lease {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.keeper.lease
}
