"""scikit-learn estimators that play all parties on this machine."""
