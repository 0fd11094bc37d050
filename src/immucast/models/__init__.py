"""Estimators and frozen models."""
