"""Products of shared vectors with matrices that the parties privately own."""
