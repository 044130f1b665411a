"""Phantoms, echoes, the arm and closed-loop scenarios."""
