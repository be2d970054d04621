"""Alyuz's system: adaptive-model ICP, a graph cut, and masked Fisherfaces over 40 regions."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from depthgate.arrays import Array
from depthgate.errors import ModelError
from depthgate.geometry.grid import OUTLINE
from depthgate.models import Model, read_model
from depthgate.papers.geometry.gappy import GappyPca
from depthgate.papers.geometry.patches import REGIONS
from depthgate.papers.geometry.range_image import on_grid
from depthgate.papers.matching.depth_difference import DepthDifference
from depthgate.papers.matching.fisherfaces import FaceSpace, Fisherfaces
from depthgate.papers.matching.fusion import FUSIONS
from depthgate.papers.matching.regions import Regions
from depthgate.papers.matching.surfaces import Classifier, SurfaceMatcher
from depthgate.papers.occlusion.difference import DifferenceDetector
from depthgate.papers.occlusion.graph_cut import GraphCutDetector, require_maxflow
from depthgate.papers.occlusion.mixtures import MixtureDetector
from depthgate.papers.occlusion.removal import Detector
from depthgate.papers.occlusion.second_cut import SecondCutDetector, bendable_face
from depthgate.papers.occlusion.skin_cut import SkinCutDetector
from depthgate.papers.registration.adaptive import ModelRegistration
from depthgate.papers.registration.average_face import AverageFace, small_motions
from depthgate.papers.registration.icp import require_open3d
from depthgate.papers.registration.search import packaged_search
from depthgate.papers.variants import choose
from depthgate.progress import Progress
from depthgate.scan import Scan
from depthgate.stages import Method

CHOICES = {
    "registration": ("adaptive-fitted", "adaptive", "face", "nose"),
    "occlusion": ("graph-cut-learned", "graph-cut-twice", "graph-cut", "gmm", "difference", "none"),
    "matcher": ("masked", "gappy", "restored", "standard", "depth", "depth-restored"),
    "regions": ("40", "1"),
    "training": ("global", "regional", "masked"),
    "fusion": tuple(FUSIONS),
}
SITE_WIDTH = 1.15
"""See `SurfaceMatcher.site_width`. From `benchmarks/papers.py widths`."""


def detectors(model: Model) -> dict[str, Detector]:
    first, second = (GraphCutDetector.from_arrays(model.part(name)) for name in ("cut", "second-cut"))
    face, others = bendable_face(AverageFace.from_arrays(model.part("average"))), model.part("thresholds")
    return {
        "graph-cut-learned": SkinCutDetector(packaged_search().skin),
        "graph-cut-twice": SecondCutDetector(first, face, second),
        "graph-cut": first,
        "gmm": MixtureDetector(others["mixtures"], float(others["density"])),
        "difference": DifferenceDetector(first.mean_mm, float(others["difference_mm"])),
    }


def _own_motions(pca: GappyPca, depths: Array) -> Array:
    return small_motions(on_grid(pca.complete(depths + pca.mean)))


def build_matcher(model: Model, **options: str) -> SurfaceMatcher:
    chosen = choose("thesis", CHOICES, options)[1]
    kind, training = chosen["matcher"], chosen["training"]
    if training == "masked" and kind != "masked":
        raise ModelError(f"method thesis: training=masked needs matcher=masked, not {kind}")
    space, regions = FaceSpace.from_arrays(model.part("faces")), Regions(REGIONS[: int(chosen["regions"]), OUTLINE])
    motions = AverageFace.from_arrays(model.part("average")).motions
    classifier: Classifier
    if kind.startswith("depth"):
        classifier = DepthDifference(regions, motions)
    else:
        gaps = "standard" if kind == "restored" else kind
        classifier = Fisherfaces(space, regions, gaps, training, motions, partial(_own_motions, space.pca))
    fusion = FUSIONS[chosen["fusion"]]
    return SurfaceMatcher(
        space, classifier, fusion=fusion, motions=motions, restore=kind.endswith("restored"), site_width=SITE_WIDTH
    )


def load(model: Path | None = None, **options: str) -> Method:
    name, chosen = choose("thesis", CHOICES, options)
    require_open3d()
    if chosen["occlusion"].startswith("graph-cut"):
        require_maxflow()
    stored = read_model("thesis", model)
    registration = ModelRegistration(AverageFace.from_arrays(stored.part("average")), chosen["registration"])
    # A template is a surface, so every matcher and fusion can use it.
    version = f"thesis-2-{chosen['registration']}-{chosen['occlusion']}-{stored.digest}-{registration.search.digest}"
    detector = detectors(stored).get(chosen["occlusion"])
    return Method(name, version, registration, detector, build_matcher(stored, **chosen))


def train(scans: Iterable[Scan], out: Path, progress: Progress, **options: str) -> None:
    """One model serves every variant."""
    from depthgate.papers.training.surfaces import train_thesis

    choose("thesis", CHOICES, options)
    require_open3d()
    require_maxflow()
    train_thesis(scans, out, progress)
