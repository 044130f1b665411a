"""Poses, their history, and how the probe is mounted."""
