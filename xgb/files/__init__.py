"""What ssxgb writes: model files, CSV files and plots."""
