"""What the daemon's processes say to each other. docs/reference/wire-protocol.md is the specification."""
