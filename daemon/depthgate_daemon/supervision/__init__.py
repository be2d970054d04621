"""The daemon's process: it starts the others, runs the broker, and leaves nothing behind."""
