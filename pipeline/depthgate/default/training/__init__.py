"""Training the default method: its two nets, its shape model and its matcher."""
