"""Additive ciphers, and sums of encrypted values. None of it needs a dealer."""
