"""Fitting the models that the methods load."""
