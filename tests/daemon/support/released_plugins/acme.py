"""A camera maker's SDK. Its "port" is a file of frames, which it shows once."""

import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np


@contextmanager
def open(port):
    saved = np.load(port)
    images = (SimpleNamespace(pixels=depth, time_s=n / 10) for n, depth in enumerate(saved["depth"]))

    def read(timeout_s):
        time.sleep(0.1)
        return next(images, None)

    yield SimpleNamespace(**dict(zip(("fx", "fy", "cx", "cy"), saved["camera"].tolist(), strict=True)), read=read)
