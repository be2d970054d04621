"""A daemon's child that reads a config from standard input, and prints the report of expected rates as JSON."""

import json
import os
import sys
from dataclasses import asdict

from depthgate.errors import DepthgateError
from depthgate_daemon.api import Gallery
from depthgate_daemon.config import Config


def main() -> None:
    def progress(*_: object) -> None:
        if os.getppid() != daemon:
            sys.exit("the daemon has stopped")

    daemon = os.getppid()
    os.nice(10)  # the door comes first
    try:
        with Gallery(config=Config.model_validate_json(sys.stdin.read())) as gallery:
            print(json.dumps(asdict(gallery.report(float(sys.argv[1]), progress))))
    except DepthgateError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
