"""The steps of a preparation. Each learns from training rows and applies to any rows."""
