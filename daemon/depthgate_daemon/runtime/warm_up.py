"""Run a method once before real frames come, so that the first person at the door waits for no compiler or cache.

As a program, it compiles one of the `compiling.PARTS`.
"""

import gc
import sys
from contextlib import suppress

from depthgate.errors import EnrolmentError
from depthgate.frame import Frame
from depthgate.methods import load_method
from depthgate.recogniser import Recogniser
from depthgate.stages import Method
from depthgate.tracking import FrameStream


def warm_up(method: Method) -> None:
    from depthgate.simulation.dataset import Plan, simulate
    from depthgate.simulation.heads import load_heads

    frame = next(simulate(load_heads(), Plan(people=1, probes=0))).frame
    recogniser = Recogniser(method)
    with suppress(EnrolmentError):  # a plug-in need not take to a simulated face
        recogniser.enroll("warm-up", [frame, Frame(frame.depth_mm(), frame.camera)])  # meshes become float depth
    stream = FrameStream()
    for time_s in (0, 0.03, 0.06, 0.2):  # it is found, confirmed, only followed, and matched again
        stream.feed(recogniser, time_s, frame)


if __name__ == "__main__":
    gc.disable()  # which saves a fifth of the time
    if sys.argv[1] == "method":
        warm_up(load_method())
    else:
        from depthgate_adapters.warm_up import warm_up_readers

        warm_up_readers()
    gc.freeze()
