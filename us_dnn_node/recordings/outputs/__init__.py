"""The one rule for replacing an earlier output."""
