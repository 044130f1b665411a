"""The `servo` node."""
