"""Sideways motion: the checks that a target must pass before it may lead the probe."""
