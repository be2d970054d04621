"""Logs: a line each on standard error. They name sensors and ids, never people."""

import json
import logging
import re
import sys
from datetime import UTC, datetime

_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with control characters spelled out, so that a file's name cannot drive the terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            # Looked up each time: a live display swaps standard error to keep lines clear of itself.
            sys.stderr.write(printable(self.format(record)) + "\n")
            sys.stderr.flush()
        except OSError:
            self.handleError(record)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        origin = {"logger": record.name, "pid": record.process}
        return json.dumps({"time": time, "level": record.levelname.lower(), **origin, "message": record.getMessage()})


def log_to_stderr(log_format: str = "text") -> logging.Logger:
    """For programs' entry points. The library itself sets up no logging."""
    handler = _Handler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(_JsonFormatter() if log_format == "json" else text)
    log = logging.getLogger("depthgate_daemon")
    log.handlers[:] = [handler]
    log.setLevel(logging.INFO)
    log.propagate = False
    return log
