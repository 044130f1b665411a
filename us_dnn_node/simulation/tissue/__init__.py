"""Random tissue, for training scenes and for the simulated world."""
