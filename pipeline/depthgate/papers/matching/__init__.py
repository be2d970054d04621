"""Stage three: Fisherfaces, depth differences and supervectors."""
