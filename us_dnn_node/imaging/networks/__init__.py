"""Torch networks, imported only to train or to run on CUDA."""
