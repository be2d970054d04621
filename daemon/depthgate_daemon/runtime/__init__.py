"""What every process of the daemon needs: children, a clock, logs, threads, private files and a warm start."""
