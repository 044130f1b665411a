"""Comparing models on labelled frames."""
