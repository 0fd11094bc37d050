"""The figures, tables and words of the report that `fit` writes."""
