"""What a fitted model means: curves, maps, univariate tests and robustness."""
