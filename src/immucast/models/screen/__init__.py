"""Many targets on the same features: one nested loop for all, and a false-discovery rate."""
