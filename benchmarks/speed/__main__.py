"""Every speed figure, beside its target. All frames are simulated.

python benchmarks/speed [PART...]

It takes about half an hour, and the machine should be otherwise idle.
"""

import sys
from importlib import import_module
from pathlib import Path

sys.path.insert(1, str(Path(__file__).parents[1]))

from yardstick import yardstick_ms

PARTS = (
    "frames",
    "search",
    "daemon_load",
    "two_cores",
    "start_up",
    "large_gallery",
    "million",
    "interfaces",
    "formats",
)


def main(parts: list[str]) -> None:
    if unknown := set(parts) - set(PARTS):
        sys.exit(f"there is no part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    for part in parts:
        unit_ms = yardstick_ms()
        print(f"\n{part} (Y is {unit_ms:.1f} ms)")
        for line in import_module(part).measure(unit_ms):
            verdict = ""
            if line.at_most is not None:
                verdict = f"{'met' if line.value <= line.at_most else 'MISSED'}: at most {line.at_most:.3g}"
            elif line.at_least is not None:
                verdict = f"{'met' if line.value >= line.at_least else 'MISSED'}: at least {line.at_least:.3g}"
            print(f"  {line.what:84}{line.value:9.4g} {line.unit:9}{verdict}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(PARTS))
