"""Things that lie on the head: hair, hats, scarves and masks. Each is a shell draped over the head's radial map."""

from functools import cached_property

import cv2
import numpy as np

from depthgate.arrays import Array
from depthgate.geometry.raster import rasterise
from depthgate.geometry.rigid import compose, rotation
from depthgate.simulation.meshes import Material, Mesh, Random, blob, crumpled, sheet, waves

CENTRE_MM = np.array([0, -15, 90], np.float32)
_STEP_DEG = 2.5
_DOWN_DEG, _AROUND_DEG = np.mgrid[-90:71:_STEP_DEG, -150:151:_STEP_DEG].astype(np.float32)


def directions(around_deg: Array, down_deg: Array) -> Array:
    """Unit vectors from the head's centre; (0, 0) points out through the nose."""
    around, down = np.radians(around_deg), np.radians(down_deg)
    return np.stack([np.cos(down) * np.sin(around), np.sin(down), -np.cos(down) * np.cos(around)], axis=-1)


def polar(vertices: Array) -> tuple[Array, Array, Array]:
    """Degrees around, degrees down, and distance from the head's centre. The seam at the back is NaN."""
    x, y, z = (vertices - CENTRE_MM).T
    around, level = np.degrees(np.arctan2(x, -z)), np.hypot(x, z)
    return np.where(np.abs(around) < 168, around, np.nan), np.degrees(np.arctan2(y, level)), np.hypot(level, y)


_DIRECTIONS = directions(_AROUND_DEG, _DOWN_DEG)


class Form:
    """A head as something to dress."""

    def __init__(self, head: Mesh) -> None:
        self.head = head

    @cached_property
    def radius_mm(self) -> Array:
        around, down, radius = polar(self.head.vertices)
        corners = np.column_stack([(around + 150) / _STEP_DEG, (down + 90) / _STEP_DEG, -radius])
        found = -rasterise(corners, self.head.triangles, _DOWN_DEG.shape)[0]
        crown = np.nanmax(found[:8], initial=95)
        return np.where(np.isnan(found), np.where(_DOWN_DEG < 20, crown, 130), found).astype(np.float32)

    @cached_property
    def points_mm(self) -> Array:
        return CENTRE_MM + _DIRECTIONS * self.radius_mm[..., None]

    def shell(self, inside_mm: Array, lift_mm: Array | float, stiffness: int, material: Material) -> Mesh:
        """Cloth where `inside_mm` is positive. Stiff cloth bridges hollows; at its rim it dives under the skin."""
        draped = self.radius_mm
        for _ in range(stiffness):
            draped = np.maximum(self.radius_mm, cv2.GaussianBlur(draped, (0, 0), 2.6, borderType=cv2.BORDER_REPLICATE))
        sunk = self.radius_mm - 3
        radius = sunk + (draped + np.maximum(lift_mm, 1) - sunk) * np.clip(inside_mm / 5 + 0.5, 0, 1)
        mesh = sheet(CENTRE_MM + _DIRECTIONS * radius[..., None])
        return Mesh(mesh.vertices, mesh.triangles[(inside_mm.ravel() > -2)[mesh.triangles].any(axis=1)], material)


def hair(form: Form, style: Random, rng: Random) -> list[Mesh]:
    """`style` chooses the cut, which is the person's own, and `rng` how it lies today."""
    bald, long, hairline, thickness = style.random() < 0.1, style.random() < 0.3, *style.uniform((-112, 4), (-76, 24))
    if bald:
        return []
    points, side = form.points_mm, np.abs(_AROUND_DEG)
    line = np.interp(side, [0, 30, 55, 75, 100, 150], [hairline, hairline + 3, -55, -35, -25, 50])
    if long:
        line = line + np.clip(side - style.uniform(50, 75), 0, 15) * 15
    tufts = waves(points, (14, 45, 14), rng)
    inside = line + 4 * tufts + 4 * waves(points, 80, rng, 4) - points[..., 1]
    lift = thickness * np.clip(0.35 + inside / 40, 0, 1) + tufts * thickness / 9
    meshes = [form.shell(inside, lift, 3, Material.HAIR)]
    if long:
        length, opening, width = style.uniform((70, 55, 82), (260, 90, 100))
        y, angle = np.meshgrid(np.linspace(-50, length, 8), np.linspace(opening, 360 - opening, 70), indexing="ij")
        fall = directions(angle, 0 * angle) * width + (0, 0, 80) + y[..., None] * (0, 1, 0)
        meshes.append(crumpled(sheet(fall), 3, (25, 300, 25), rng).made_of(Material.HAIR))
    return meshes


def loose_hair(form: Form, rng: Random) -> list[Mesh]:
    """A fringe, or a lock that falls across one side."""
    points = form.points_mm
    x, y = points[..., 0] * rng.choice([-1, 1]), points[..., 1]
    strands = waves(points, (11, 90, 40), rng)
    inside = rng.uniform(-68, -30) + 6 * strands - y
    if rng.random() < 0.65:
        inside = np.maximum(inside - 25, x - rng.uniform(-8, 32) - rng.uniform(0.1, 0.5) * y + 4 * strands)
    return [form.shell(inside, rng.uniform(3, 12) + 1.3 * strands, 8, Material.HAIR)]


def scarf(form: Form, rng: Random) -> list[Mesh]:
    points = form.points_mm
    x, y, z = np.moveaxis(points, -1, 0)
    top = rng.uniform(-22, 55) + rng.normal(0, 0.1) * x + rng.uniform(-0.05, 0.3) * z + 2.5 * waves(points, 90, rng, 4)
    folds = rng.uniform(0.7, 3.5) * waves(points, (130, 24, 130), rng)
    lift = rng.uniform(3, 12) + folds + np.clip(y - top, 0, 80) * rng.uniform(0, 0.2)
    return [form.shell(y - top, lift, int(rng.integers(4, 28)), Material.COVER)]


def face_mask(form: Form, rng: Random) -> list[Mesh]:
    """Pleated, fitted or cupped; now and then worn below the nose."""
    points = form.points_mm
    x, y, z = np.moveaxis(points, -1, 0)
    top = (rng.uniform(-26, -10) if rng.random() < 0.8 else rng.uniform(12, 28)) + rng.uniform(0.1, 0.35) * np.abs(x)
    inside = np.minimum(np.minimum(y - top, rng.uniform(45, 75) - z), 100 - y)
    cup = rng.choice([0, 1]) * rng.uniform(4, 20) * np.exp(-((x / 38) ** 2) - ((y - 32) / 36) ** 2)
    pleats = rng.uniform(0, 1.3) * waves(points, (200, 16, 200), rng)
    return [form.shell(inside, rng.uniform(1.5, 4) + cup + pleats, int(rng.integers(3, 24)), Material.COVER)]


def hat(form: Form, rng: Random) -> list[Mesh]:
    """A knitted hat, a cap with a peak, a hat with a brim, or a hood."""
    points, kind = form.points_mm, rng.integers(4)
    x, y, z = np.moveaxis(points, -1, 0)
    edge, lift = rng.uniform(-72, -40), rng.uniform(4, 14)
    inside = edge + rng.normal(0, 0.06) * x + rng.uniform(0, 0.3) * z - y
    if kind == 3:
        inside = np.maximum(inside, np.abs(x) - rng.uniform(46, 64))
    folds = rng.uniform(0.3, 2) * waves(points, 45, rng)
    meshes = [form.shell(inside, lift + folds + np.clip(inside, 0, 60) / 6, 6, Material.COVER)]
    if kind in (1, 2):
        width, reach = (rng.uniform(70, 88), rng.uniform(65, 95)) if kind == 1 else rng.uniform(125, 165, 2)
        brim = blob((width, 3, reach))
        brim.vertices[:, 1] += brim.vertices[:, 0] ** 2 / (450 if kind == 1 else 2500)
        tilt = rotation(rng.normal(0, 6), rng.uniform(-8, 18), rng.normal(0, 4))
        meshes.append(brim.moved(compose(tilt, (0, edge - 6, 15 if kind == 1 else 85))))
    return meshes
