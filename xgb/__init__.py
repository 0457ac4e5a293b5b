"""XGBoost on columns that several parties keep from each other."""

import lazy_loader

# The names are those of __init__.pyi. Each is imported on first use, so the command line loads no scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
