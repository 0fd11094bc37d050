"""Exact penalised paths on arrays."""
