package sim

// trigger starts and ends the rules that wait for a line.
func (s *simulation) trigger(node, line string) {
	for _, signal := range s.triggers.Line(node, line) {
		s.traceLock.lock()
		_ = s.fabric.Signal(s.now, signal) // Begin has checked the rule for every node that may log the line
		s.traceLock.unlock()
		s.haltAt = s.now
	}
}
