"""Live frames from a scanner's sender or from a vendor's library."""
