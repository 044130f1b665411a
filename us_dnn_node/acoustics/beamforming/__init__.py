"""Focusing and compounding: the tables, the fast beamformers and their reference."""
