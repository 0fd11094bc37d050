"""Predict clinical and vaccine outcomes from immune profiles."""
