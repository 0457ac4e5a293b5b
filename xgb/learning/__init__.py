"""Gradient boosting as every mode shares it: questions, objectives, the split rule, the loop and scoring."""
