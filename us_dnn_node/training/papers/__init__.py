"""What the papers' networks learn from."""
