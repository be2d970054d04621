"""How long an enrolment or removal at one host takes to reach another's daemon, through a real PostgreSQL.

python benchmarks/operations/shared_gallery.py [ROUNDS]
"""

from trial import trial  # isort: skip

import statistics
import sys
import time

from hosts import postgres_server, shared_gallery_rigs
from relief import frame_of
from rig import wait_for


def main(rounds: int = 10) -> None:
    with trial("relief") as rig, postgres_server() as server, shared_gallery_rigs(server, rig.folder) as (here, there):
        here.start("run")
        daemon = there.start("run", "--replay", there.scans([frame_of(1)]), "--fps", 30, "--loop")

        def delay_s(outcome: str) -> float:
            began_s, before = time.monotonic(), daemon.metric("results_total", outcome=outcome)
            wait_for(lambda: daemon.metric("results_total", outcome=outcome) > before)
            return time.monotonic() - began_s

        delay_s("unknown")
        delays: dict[str, list[float]] = {"enrolment": [], "removal": []}
        with here.gallery() as gallery:
            for _ in range(rounds):
                gallery.enroll("sim-0001", frame_of(1))
                delays["enrolment"].append(delay_s("match"))
                gallery.remove("sim-0001")
                delays["removal"].append(delay_s("unknown"))
        for change, times in delays.items():
            print(f"{change}: median {statistics.median(times):.2f} s, longest {max(times):.2f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
