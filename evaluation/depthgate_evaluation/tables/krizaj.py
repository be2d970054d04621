"""Krizaj's table 1: each composite representation, trained anew on other people."""

import numpy as np

from depthgate.models import Model, read_model
from depthgate.papers.matching.covariances import COMPOSITES
from depthgate.papers.rcm import assemble
from depthgate.papers.registration.average_face import AverageFace
from depthgate.papers.training.supervectors import fit_rcm
from depthgate_evaluation.figures import Table
from depthgate_evaluation.rates import FAR
from depthgate_evaluation.results import Results
from depthgate_evaluation.tables.experiment import Experiment, face_of, percent
from depthgate_evaluation.trials import References, score_probes, template_of

PUBLISHED = ("94.8, 81.2", "95.8, 83.5", "95.7, 84.7", "94.7, 83.9", "93.6, 82.0", "92.3, 82.3", "78.3, 65.6")


def _trained(experiment: Experiment, registration: str, features: str) -> Model:
    key = f"rcm {registration}"
    found = [record for record in experiment.trainees() if key in record]
    average = AverageFace.from_arrays(read_model("rcm").part("average"))
    parts = fit_rcm([r[key] for r in found], [int(r["person"]) for r in found], average, registration, features)
    return Model({f"{part}/{name}": array for part, arrays in parts.items() for name, array in arrays.items()}, "")


def _figures(experiment: Experiment, model: Model) -> list[str]:
    method = assemble(model)
    matcher, key, rates = method.matcher, f"rcm {model.part('variant')['registration']}", []
    gallery, clear, occluded = (
        [(str(r["person"]), face_of({"surface": r[key]}) if key in r else None) for r in experiment.subset(*subsets)]
        for subsets in (("gallery",), ("neutral", "expression"), ("occluded",))
    )
    references = References([name for name, _ in gallery], [template_of(matcher, [face]) for _, face in gallery])
    for probes in (clear, occluded):
        people, trials = np.array([name for name, _ in probes]), score_probes(method, references, probes, False)
        results = Results(people, people, np.empty(0), np.array(references.people), trials)
        verified = None if results.all_pairs is None else results.all_pairs.accepted_at(FAR)
        rates.append("too few pairs" if verified is None else percent(verified))
    return [*rates, percent(np.mean(results.places == 1))]


def representations(experiment: Experiment) -> Table:
    rows = [
        [features, "Aligned", *_figures(experiment, _trained(experiment, "aligned", features)), theirs]
        for features, theirs in zip(COMPOSITES, PUBLISHED, strict=True)
    ]
    unaligned = _figures(experiment, _trained(experiment, "clustering", "shape-normals"))
    rows.append(["shape-normals", "Clustering alone", *unaligned, PUBLISHED[2]])
    rows.append(["The method rcm, as packaged", "Aligned", *_figures(experiment, read_model("rcm")), ""])
    headings = ["Features", "Registration", "Clear", "Occluded", "Occluded, rank-1", "FRGC v2, UMB-DB"]
    return Table("Verification rate at 0.1% FAR", headings, rows)
