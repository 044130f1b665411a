"""The loop and the calibration, run against the simulator's truth."""
