"""Data sets, losses, metrics and training."""
