"""Numba kernels and the means to write them. Nothing here knows of shares."""
