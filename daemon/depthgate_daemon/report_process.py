"""A daemon's child that reads a config from standard input, and prints the expected rates or an audit as JSON."""

import json
import os
import sys
from dataclasses import asdict

from depthgate.errors import DepthgateError
from depthgate_daemon.api import Gallery
from depthgate_daemon.config import Config
from depthgate_daemon.gallery.audit import Finding


def main() -> None:
    def progress(*_: object) -> None:
        if os.getppid() != daemon:
            sys.exit("the daemon has stopped")

    daemon = os.getppid()
    os.nice(10)  # the door comes first
    try:
        with Gallery(config=Config.model_validate_json(sys.stdin.read())) as gallery:
            if sys.argv[1] == "audit":
                print(json.dumps([_nameless(finding) for finding in gallery.audit(progress)]))
            else:
                print(json.dumps(asdict(gallery.report(float(sys.argv[2]), progress))))
    except DepthgateError as error:
        sys.exit(str(error))


def _nameless(found: Finding) -> dict[str, str | None]:
    """The daemon keeps it, and no name may outlast an erasure."""
    other_id, reason = (found.other.id, "their faces are alike") if found.other else (None, found.reason)
    return {"finding": found.finding, "id": found.person.id, "other_id": other_id, "reason": reason}


if __name__ == "__main__":
    main()
