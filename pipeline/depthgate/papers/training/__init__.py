"""Fitting the models of the `thesis`, `parts` and `rcm` methods."""
