"""The compiled part of the solver. `descent.py` is the place to start reading."""
