"""Folds, nested cross-validation, metrics and tests."""
