"""XGBoost on columns that several parties keep from each other."""
