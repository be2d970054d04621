"""Stage three: compare the visible face with the enrolled."""
