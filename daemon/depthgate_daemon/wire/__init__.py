"""What the daemon's processes say to each other. docs/protocol-and-api.md is the specification."""
