"""Geometry that several stages share."""
