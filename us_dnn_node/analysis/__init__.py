"""Measures, evaluations, run reports, trials and their pages."""
