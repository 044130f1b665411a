"""Frames as they are stored and sent: files and message fields."""
