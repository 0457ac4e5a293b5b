"""Benchmarks of ssxgb against XGBoost in the clear and SecretFlow. Run `python -m bench --help`."""
