"""Thesis tables 4.1 to 4.5: the part-based system under expression. Published figures are on Bosphorus."""

import numpy as np

from depthgate.geometry.grid import OUTLINE
from depthgate.models import read_model
from depthgate.papers.geometry.patches import PARTS
from depthgate.papers.matching.depth_difference import DepthDifference
from depthgate.papers.matching.fisherfaces import FaceSpace, Fisherfaces
from depthgate.papers.matching.fusion import FUSIONS
from depthgate.papers.matching.regions import Regions
from depthgate.papers.matching.surfaces import Classifier
from depthgate.papers.registration.average_face import NOSE_LANDMARKS
from depthgate.papers.registration.region_models import PART_MASKS
from depthgate_evaluation.figures import Table
from depthgate_evaluation.tables.experiment import Distances, Experiment, rank1

STARTS = ("manual", "automatic")
HEADINGS = ["True landmarks", "Found landmarks", "Published"]
ALL = ("neutral", "expression")
PROBES = {"Neutral": ALL[:1], "Expression": ALL[1:], "All": ALL}


def _scored(experiment: Experiment, layer: str, subsets: tuple[str, ...], fisherfaces: bool = False) -> list[Distances]:
    """For each of STARTS. `layer` is `whole` or `parts`."""
    classifier: Classifier
    if layer == "whole":
        pca = FaceSpace.from_arrays(experiment.model.part("faces")).pca
        classifier = DepthDifference(Regions(OUTLINE[OUTLINE][None]))
    else:
        space, regions = FaceSpace.from_arrays(read_model("parts").part("faces")), Regions(PART_MASKS)
        classifier = Fisherfaces(space, regions, training="regional") if fisherfaces else DepthDifference(regions)
        pca = space.pca
    results = []
    for key in (f"{layer} {start}" for start in STARTS):
        gallery = np.array([pca.complete(r.get(key, pca.mean)) - pca.mean for r in experiment.subset("gallery")]).T
        probes = experiment.subset(*subsets)
        results.append(
            [(int(r["person"]), classifier.distances(r[key] - pca.mean, gallery) if key in r else None) for r in probes]
        )
    return results


def landmarks(experiment: Experiment) -> Table:
    errors = np.array([r["landmark errors"] for r in experiment.subset("gallery", *ALL) if "landmark errors" in r])
    columns = zip(NOSE_LANDMARKS, np.nanmean(errors, axis=0), (3.96, 3.43, 3.05, 3.19, 3.00), strict=True)
    rows = [[name.replace("_", " ").capitalize(), f"{ours:.1f}", f"{theirs:.1f}"] for name, ours, theirs in columns]
    return Table("Mean landmark error, mm", ["Landmark", "Here", "Published"], rows)


def whole_face(experiment: Experiment) -> Table:
    pairs = zip(PROBES.items(), ("100.0", "69.3", "71.4"), strict=True)
    rows = [[name, *map(rank1, _scored(experiment, "whole", subsets)), theirs] for (name, subsets), theirs in pairs]
    return Table("Depth difference after ICP to the whole average face", ["Probes", *HEADINGS], rows)


def single_regions(experiment: Experiment) -> Table:
    rows, scored = (
        [["Whole face", *map(rank1, _scored(experiment, "whole", ALL)), "71.4"]],
        _scored(experiment, "parts", ALL),
    )
    regions = Regions(PART_MASKS)
    published = ("86.7", "60.3", "62.3", "77.2", "32.7", "36.2", "36.6", "91.1")
    for part, (name, theirs) in enumerate(zip(PARTS, published, strict=True)):
        ours = []
        for start, found in zip(STARTS, scored, strict=True):
            alone: Distances = []
            for record, (person, distances) in zip(experiment.subset(*ALL), found, strict=True):
                usable = regions.usable(np.isfinite(record.get(f"parts {start}", np.nan)))
                alone.append((person, None if distances is None else distances[np.flatnonzero(usable) == part]))
            ours.append(rank1(alone))
        rows.append([name.capitalize(), *ours, theirs])
    return Table("Depth difference on single regions", ["Region", *HEADINGS], rows)


def fusions(experiment: Experiment) -> Table:
    scored = _scored(experiment, "parts", ALL)
    published = {"sum": "76.2", "product": "95.6", "committee": "93.6", "modified-committee": "94.6"}
    rows = [
        [name.capitalize(), *(rank1(s, FUSIONS[name]) for s in scored), theirs] for name, theirs in published.items()
    ]
    return Table("Fusion of the regions' depth differences", ["Rule", *HEADINGS], rows)


def statistical(experiment: Experiment) -> Table:
    pairs = zip(PROBES.items(), ("100.0", "99.3", "99.3"), strict=True)
    rows = [
        [name, *map(rank1, _scored(experiment, "parts", subsets, True)), theirs] for (name, subsets), theirs in pairs
    ]
    return Table("Regional Fisherfaces: the method parts:registration=landmarks", ["Probes", *HEADINGS], rows)
