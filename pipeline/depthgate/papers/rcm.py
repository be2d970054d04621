"""Krizaj's system: region covariances, GMM supervectors and an SVM for each person. It has no occlusion detector."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from depthgate.arrays import Arrays
from depthgate.errors import ModelError
from depthgate.models import Model, read_model
from depthgate.papers.matching.covariances import COMPOSITES
from depthgate.papers.matching.supervectors import Background, Normaliser
from depthgate.papers.matching.svm import SvmMatcher
from depthgate.papers.registration.average_face import AverageFace
from depthgate.papers.registration.clustering import ClusterRegistration
from depthgate.papers.variants import choose
from depthgate.progress import Progress
from depthgate.scan import Scan
from depthgate.stages import Method

CHOICES = {
    "registration": ("aligned", "clustering"),
    "features": tuple(sorted(COMPOSITES, key=lambda name: name != "xy-normals")),
}


def _floats(arrays: Arrays) -> Arrays:
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def build_matcher(model: Model) -> SvmMatcher:
    variant = model.part("variant")
    return SvmMatcher(
        str(variant["features"]),
        model.part("average")["z_mm"],
        float(variant["reach_mm"]),
        Background(**_floats(model.part("background"))),
        Normaliser(**_floats(model.part("normaliser"))),
        model.part("development")["ranks"].astype(np.float32) / 254,
    )


def load(model: Path | None = None, **options: str) -> Method:
    return assemble(read_model("rcm", model), **options)


def assemble(stored: Model, **options: str) -> Method:
    """A model is trained for one variant, and brings its options with it."""
    trained = {key: str(stored.part("variant")[key]) for key in CHOICES}
    name, chosen = choose("rcm", CHOICES, trained | options)
    if chosen != trained:
        raise ModelError(f"{name} needs a model of its own: make one with `depthgate train --method {name}`")
    average = AverageFace.from_arrays(stored.part("average"))
    registration = ClusterRegistration(average, chosen["registration"] == "aligned")
    version = f"rcm-2-{stored.digest}-{registration.search.digest}"
    return Method(name, version, registration, None, build_matcher(stored))


def train(scans: Iterable[Scan], out: Path, progress: Progress, **options: str) -> None:
    from depthgate.papers.training.supervectors import train_rcm

    train_rcm(scans, out, progress, **choose("rcm", CHOICES, options)[1])
