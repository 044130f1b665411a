"""Labelled scenes, for training and for scoring."""
