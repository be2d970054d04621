"""Chapter 4 of Alyuz's thesis: regions registered one by one, each with its own Fisherfaces. It resists expression."""

from collections.abc import Iterable
from pathlib import Path

from depthgate.models import read_model
from depthgate.papers.matching.depth_difference import DepthDifference
from depthgate.papers.matching.fisherfaces import FaceSpace, Fisherfaces
from depthgate.papers.matching.fusion import FUSIONS
from depthgate.papers.matching.regions import Regions
from depthgate.papers.matching.surfaces import SurfaceMatcher
from depthgate.papers.registration.average_face import AverageFace
from depthgate.papers.registration.icp import require_open3d
from depthgate.papers.registration.region_models import PART_MASKS, RegionRegistration, part_depths
from depthgate.papers.variants import choose
from depthgate.progress import Progress
from depthgate.scan import Scan
from depthgate.stages import Method

CHOICES = {"registration": ("fitted", "landmarks"), "matcher": ("fisherfaces", "depth"), "fusion": tuple(FUSIONS)}
SITE_WIDTH = 1.5
"""See `SurfaceMatcher.site_width`. From `benchmarks/papers.py widths`."""


def load(model: Path | None = None, **options: str) -> Method:
    name, chosen = choose("parts", CHOICES, options)
    require_open3d()
    stored = read_model("parts", model)
    space, regions = FaceSpace.from_arrays(stored.part("faces")), Regions(PART_MASKS)
    classifier = (
        DepthDifference(regions) if chosen["matcher"] == "depth" else Fisherfaces(space, regions, training="regional")
    )
    matcher = SurfaceMatcher(
        space,
        classifier,
        part_depths,
        frozenset({"parts", "visible"}),
        FUSIONS[chosen["fusion"]],
        site_width=SITE_WIDTH,
    )
    registration = RegionRegistration(
        AverageFace.from_arrays(stored.part("average")), chosen["registration"] == "landmarks"
    )
    version = f"parts-2-{chosen['registration']}-{stored.digest}-{registration.search.digest}"
    return Method(name, version, registration, None, matcher)


def train(scans: Iterable[Scan], out: Path, progress: Progress, **options: str) -> None:
    from depthgate.papers.training.surfaces import train_parts

    choose("parts", CHOICES, options)
    require_open3d()
    train_parts(scans, out, progress)
