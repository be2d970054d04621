"""Stage two: tell the face from what covers it."""
