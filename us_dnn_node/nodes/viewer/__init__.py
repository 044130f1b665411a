"""The `viewer` node."""
