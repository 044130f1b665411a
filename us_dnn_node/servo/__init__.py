"""Targets, control and safety. Nothing here reads a clock: time is an argument."""
