"""What the `fast` network learns from."""
