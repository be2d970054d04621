"""Where decisions and alerts go besides the results socket."""
