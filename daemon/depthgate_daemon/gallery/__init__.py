"""The enrolled people, encrypted at rest."""
