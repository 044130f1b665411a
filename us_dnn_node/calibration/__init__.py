"""From a sweep, or from another tool's matrix, to a mount."""
