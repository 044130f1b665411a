"""The frames that a training reads, and their order."""
