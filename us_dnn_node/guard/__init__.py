"""What may move, and how fast. Nothing here reads a clock: time is an argument."""
