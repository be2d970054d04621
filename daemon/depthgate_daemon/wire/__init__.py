"""What the daemon's processes say to each other. docs/wire-protocol.md is the specification."""
