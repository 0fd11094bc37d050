"""Whether a model will work in the next cohort, and in which of its subjects."""
