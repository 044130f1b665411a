"""What a replay needs to show a recorded run as it happened."""
