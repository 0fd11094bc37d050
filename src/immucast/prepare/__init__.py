"""Steps that learn from training rows and apply to any rows."""
