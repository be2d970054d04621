"""Stage one: find the face and align it."""
