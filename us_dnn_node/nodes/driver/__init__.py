"""The `driver` node and its sources of frames."""
