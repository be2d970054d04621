"""Simulated people, occluders, scenes and depth sensors, with ground truth. Everything follows from a seed."""
