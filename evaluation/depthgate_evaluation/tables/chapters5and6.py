"""Thesis tables 5.1 to 6.3: registration and occlusion handling, judged by the depth difference."""

from collections.abc import Sequence

import numpy as np

from depthgate.arrays import Arrays
from depthgate.geometry.grid import OUTLINE
from depthgate.papers.geometry.gappy import GappyPca
from depthgate.papers.matching.depth_difference import DepthDifference
from depthgate.papers.matching.regions import Regions
from depthgate.papers.matching.surfaces import visible_depths
from depthgate.papers.occlusion.agreement import mask_agreement
from depthgate.papers.registration.average_face import NOSE_LANDMARKS, AverageFace
from depthgate.scan import LANDMARKS
from depthgate_evaluation.figures import Table
from depthgate_evaluation.observation import NOSE_TOLERANCE_MM
from depthgate_evaluation.tables.experiment import MASKS, Distances, Experiment, percent, rank1
from depthgate_evaluation.tables.scans import FITTED, ICP_MODELS

PUBLISHED = ["Bosphorus", "UMB-DB"]


def _depth_rank1(
    experiment: Experiment,
    probes: Sequence[Arrays],
    mask: str,
    registration: str = "adaptive automatic",
    restore: bool = False,
) -> str:
    """As in section 5.3.3: each probe meets the gallery as registered to the probe's own model."""
    pca, classifier = (
        GappyPca.from_arrays(experiment.model.part("faces")),
        DepthDifference(Regions(OUTLINE[OUTLINE][None])),
    )
    found: Distances = []
    for record in probes:
        distances = None
        if (face := experiment.face(record, mask, registration)) is not None:
            depths, gallery = visible_depths(face), experiment.gallery_by_model[record[f"{registration} model"][0]]
            distances = classifier.distances(pca.complete(depths) if restore else depths, gallery)
        found.append((int(record["person"]), distances))
    return rank1(found)


def nose_detection(experiment: Experiment) -> Table:
    published = {"neutral": "100.0 / 100.0", "expression": "100.0 / 100.0", "occluded": "98.7 / 93.9"}
    published |= {"scarf": "- / 92.7", "glasses": "100.0 / 98.7", "hair": "95.5 / 81.8", "hand": "99.1 / 92.1"}
    published |= {"hat": "- / 98.9", "object": "- / 86.8"}
    rows = []
    for name in ("neutral", "expression", "occluded", *experiment.occluders):
        errors = np.array([record.get("nose errors", np.full(2, np.inf)) for record in experiment.subset(name)])
        rates = map(percent, (errors < NOSE_TOLERANCE_MM).mean(axis=0))
        rows.append([name.capitalize(), str(len(errors)), *rates, published.get(name, "")])
    headings = ["Scans", "Count", "Nose template alone", "Checked search", " / ".join(PUBLISHED)]
    return Table("Noses found within 11.5 mm", headings, rows)


def registration_models(experiment: Experiment) -> Table:
    published = {
        "neutral": ["100.0, 97.1, 100.0", "98.7, 85.3, 97.3"],
        "occluded": ["60.6, 79.0, 84.0", "47.3, 46.3, 65.3"],
    }
    rows = []
    for name in ("neutral", "occluded", *experiment.occluders):
        ours = [_depth_rank1(experiment, experiment.subset(name), "true", f"{model} automatic") for model in ICP_MODELS]
        rows.append([name.capitalize(), *ours, *published.get(name, ["", ""])])
    return Table("ICP models, with true masks", ["Probes", "Face", "Nose", "Adaptive", *PUBLISHED], rows)


def missing_landmarks(experiment: Experiment) -> Table:
    average, rng = AverageFace.from_arrays(experiment.model.part("average")), np.random.default_rng(0)
    five, tip = [LANDMARKS.index(name) for name in NOSE_LANDMARKS], LANDMARKS.index("nose_tip")
    others, rows = [i for i in five if i != tip], []
    for count, with_tip, theirs in ((1, False, "5.6"), (1, True, "6.5"), (2, False, "6.9"), (2, True, "7.2")):
        errors = []
        for record in experiment.subset("gallery", "neutral"):
            lost = [*rng.choice(others, count - with_tip, replace=False), *[tip] * with_tip]
            given = np.where(
                np.isin(np.arange(len(LANDMARKS)), list({*five} - {*lost}))[:, None], record["landmarks"], np.nan
            )
            errors.append(np.linalg.norm(average.completed(given) - record["landmarks"], axis=1)[lost].mean())
        rows.append([str(count), "Missing" if with_tip else "Seen", f"{np.mean(errors):.1f}", theirs])
    return Table(
        "Missing landmarks of five, by partial Gappy PCA", ["Missing", "Nose tip", "Error, mm", "Published"], rows
    )


def initialisation(experiment: Experiment) -> Table:
    published = iter(("99.5, 100.0", "97.4, 97.9", "99.5, 100.0", "61.4, 60.6", "79.5, 79.0", "84.0, 84.0"))
    rows = []
    for name in ("neutral", "occluded"):
        for model in ICP_MODELS:
            ours = [
                _depth_rank1(experiment, experiment.subset(name), "true", f"{model} {s}")
                for s in ("manual", "automatic")
            ]
            rows.append([name.capitalize(), model.capitalize(), *ours, next(published)])
    return Table("Where ICP starts", ["Probes", "Model", "True landmarks", "Automatic", "Bosphorus"], rows)


def mask_accuracy(experiment: Experiment) -> Table:
    records, rows = [r for r in experiment.subset("occluded") if f"{FITTED} automatic surface" in r], []
    for name, theirs in (
        ("difference", "93.3, 70.6, 78.5"),
        ("gmm", "91.0, 82.6, 84.9"),
        ("graph-cut", "84.8, 90.7, 86.8"),
        ("graph-cut-twice", ""),
        ("graph-cut-learned", ""),
    ):
        covered = experiment.detectors[name].covered
        scores = [
            mask_agreement(covered(r[f"{FITTED} automatic surface"]), r[f"{FITTED} automatic cover"]) for r in records
        ]
        rows.append([MASKS[name], *map(percent, np.nanmean(scores, axis=0)), theirs])
    return Table("Occlusion masks", ["Detector", "Precision", "Recall", "F1", "Bosphorus"], rows)


def removal(experiment: Experiment) -> Table:
    published = (("84.0", "65.3"), ("83.2", "56.8"), ("84.0", "57.8"), ("84.5", "58.1"), ("", ""), ("", ""))
    probes, pairs = experiment.subset("occluded"), zip(MASKS, published, strict=True)
    rows = [[MASKS[mask], _depth_rank1(experiment, probes, mask), *theirs] for mask, theirs in pairs]
    return Table("Depth difference after removal", ["Mask", "Here", *PUBLISHED], rows)


def restoration(experiment: Experiment) -> Table:
    probes = experiment.subset("occluded")
    rows = [
        ["None", _depth_rank1(experiment, probes, "none"), "63.5", "46.1"],
        ["Removal", _depth_rank1(experiment, probes, "true"), "84.0", "65.3"],
        ["Partial Gappy PCA", _depth_rank1(experiment, probes, "true", restore=True), "76.9", "47.8"],
    ]
    return Table("Removal against restoration, with true masks", ["Handling", "Here", *PUBLISHED], rows)
