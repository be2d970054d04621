"""Whether someone is in the zone, face or no face: something large has come in front of what was there."""

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.frame import Frame
from depthgate.stages import Zone

CELLS_ACROSS = 48
NOTHING_MM = 10_000.0
STANDS_OUT_MM = 200.0
LEAST_AREA_MM2 = 15_000.0
REVEALED_AFTER_S, SCENERY_AFTER_S = 0.5, 20.0
"""How long a farther reading, and any other change, must last to become the background."""


class Presence:
    def __init__(self, zone: Zone) -> None:
        self._zone = zone
        self._view: object = None
        self._background_mm: Array = np.empty(0)
        self._agreed_s: Array = np.empty(0)
        self._time_s = 0.0

    def sees(self, time_s: float, frame: Frame) -> bool:
        step = max(1, frame.depth.shape[1] // CELLS_ACROSS)
        depth = frame.depth[::step, ::step] * np.float32(frame.unit_mm)
        depth = np.where((depth > 0) & (depth < NOTHING_MM), depth, np.float32(NOTHING_MM))
        if (view := (frame.depth.shape, frame.camera)) != self._view or time_s < self._time_s:
            self._view, self._background_mm, self._agreed_s = view, depth.copy(), np.full(depth.shape, time_s)
        self._time_s = time_s

        ahead = self._background_mm - depth
        revealed = (ahead < 0) & (depth < NOTHING_MM)  # a hole may be the shadow or the hair of whoever stands there
        lasted = time_s - self._agreed_s > np.where(revealed, REVEALED_AFTER_S, SCENERY_AFTER_S)
        np.copyto(self._background_mm, depth, where=lasted)
        self._agreed_s[lasted | (np.abs(ahead) <= STANDS_OUT_MM)] = time_s
        # Against the nearest background nearby, or its edges and small holes would flicker into view.
        nearer = cv2.erode(self._background_mm, np.ones((5, 5), np.uint8)) - depth > STANDS_OUT_MM

        camera, zone = frame.camera, self._zone
        aside_mm = np.abs(np.arange(depth.shape[1]) * step - camera.cx) * depth / camera.fx
        inside = nearer & (depth >= zone.near_mm) & (depth <= zone.far_mm) & (aside_mm <= zone.half_width_mm)
        solid = cv2.morphologyEx(inside.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)).view(bool)
        return float((depth[solid] ** 2).sum()) * step**2 / (camera.fx * camera.fy) >= LEAST_AREA_MM2
