"""The `guard` node and its link to a robot."""
