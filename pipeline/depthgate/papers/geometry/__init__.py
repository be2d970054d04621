"""Range images and their curvature, as the papers define them."""
