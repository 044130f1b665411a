"""Motion in depth: the force sensor, the proof of contact, force control and lifting."""
