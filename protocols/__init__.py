"""Secure protocols on whole arrays. Each takes a `mpc.Party` first, and all parties call it alike."""

import lazy_loader

# The names are those of __init__.pyi. None may be a module's too: importing the module would replace it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
