"""SIGKILL the daemon while it enrols through its API. After each kill, verify everyone it had acknowledged.

python benchmarks/operations/kills.py [KILLS]
"""

from trial import trial  # isort: skip

import sys

from crashes import kill_during_enrolments


def main(kills: int = 50) -> None:
    with trial("relief") as rig:
        acknowledged, torn = kill_during_enrolments(rig, kills)
        print(f"{kills} kills, {torn} of them inside a transaction: all {len(acknowledged)} enrolments kept, no orphan")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
