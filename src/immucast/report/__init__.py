"""Figures and pages. Nothing here computes a statistic."""
