"""What these checks share: the tests' rig of real processes, in a folder that is removed afterwards."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tests" / "daemon" / "support"))

from rig import Rig


@contextmanager
def trial(method: str) -> Iterator[Rig]:
    with private_rig(method) as rig:
        yield rig
        print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


@contextmanager
def private_rig(method: str) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.environ["XDG_RUNTIME_DIR"] = folder
        with closing(Rig(Path(folder), method)) as rig:
            yield rig


def simulated_frames(rig: Rig) -> Path:
    """Whole 640 x 480 frames of four enrolled people, half of them covered."""
    assert rig.run("simulate", "frames", "--people", 4, "--probes", 4, "--whole-frames").status == 0
    assert rig.run("enroll", "--from", "frames/manifest.csv").status == 0
    return rig.folder / "frames"
