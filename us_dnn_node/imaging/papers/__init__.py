"""The papers' networks and their classical baselines."""
