"""From labelled frames to a model file and its card."""
