"""The `fast` network: its features, its layers, and the regions that it finds."""
