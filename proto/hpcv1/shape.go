package hpcv1

// Fits reports why a machine that measures so cannot serve in a pool of this shape, or nil if it can.
func (s *Shape) Fits(pool string, measured *Shape) error {
	const advice = "use a larger machine or another pool, or set a lower %s for this one in the cluster file"
	switch {
	case s.GetArch() != "" && measured.GetArch() != s.GetArch():
		return Refuse(Reason_REASON_TOO_SMALL, "pool %s needs %s machines, but this one is %s; use another pool", pool, s.GetArch(), measured.GetArch())
	case measured.GetCpus() < s.GetCpus():
		return Refuse(Reason_REASON_TOO_SMALL, "pool %s needs %d CPUs on each node, but this machine has %d; "+advice,
			pool, s.GetCpus(), measured.GetCpus(), "'cpus'")
	case measured.GetMemoryMib() < s.GetMemoryMib():
		return Refuse(Reason_REASON_TOO_SMALL, "pool %s needs %d MiB of memory on each node, but this machine has %d; "+advice,
			pool, s.GetMemoryMib(), measured.GetMemoryMib(), "'memory_mib'")
	}
	return nil
}

// MostNodes is how many nodes the pools have room for.
func (d *Desired) MostNodes() (nodes int) {
	for _, pool := range d.GetPools() {
		nodes += int(pool.GetCount())
	}
	return nodes
}
