"""Additive secret sharing: rings, shares, links, the dealer, and starting parties."""

import lazy_loader

# The names are those of __init__.pyi. Each is imported on first use, so a launcher loads no kernels.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
