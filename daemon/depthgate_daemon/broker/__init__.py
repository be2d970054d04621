"""Frames in, jobs out, records out. One thread runs all of it, and nothing in it blocks."""
