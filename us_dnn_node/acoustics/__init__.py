"""Frames, probes, grids, demodulation and beamforming."""
