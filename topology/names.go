package topology

// NodeNames lists the names of the nodes, in the order of Hosts.
func (t *Topology) NodeNames() []string {
	names := make([]string, len(t.Hosts))
	for i := range t.Hosts {
		names[i] = t.Hosts[i].Name
	}
	return names
}
